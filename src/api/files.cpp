#include <algorithm>
#include <cstring>
#include <krylith/collective.hpp>
#include <krylith/files.hpp>

#include "core/errors.hpp"
#include "io/array_file.hpp"
#include "io/hdf5/handle.hpp"
#include "io/objects.hpp"
#include "io/output.hpp"

namespace krylith {
namespace {

/// Our type for one of the caller's, and the reverse. The two have the same layout.
template <class T>
T counterpart(T);
template <class R>
Complex<R> counterpart(std::complex<R>);
template <class R>
std::complex<R> counterpart(Complex<R>);
template <class T>
using Counterpart = decltype(counterpart(T{}));

template <class T>
constexpr bool is_wide = std::is_same_v<T, double> || std::is_same_v<T, ComplexDouble>;

template <class Block>
FileObject object_of(const io::StoredMatrix& stored, Block&& read) {
    const auto block = std::make_shared<const Block>(std::forward<Block>(read));
    using Value = Counterpart<typename decltype(Block::values)::value_type>;
    FileObject object;
    object.name = stored.location.path.size() > 1 ? stored.location.path.substr(1) : "A";
    object.values = std::span(reinterpret_cast<const Value*>(block->values.data()), block->values.size());
    object.storage = block;
    if constexpr (requires { block->offsets; }) {
        object.shape = {block->rows(), stored.columns};
        object.offsets = block->offsets;
        object.columns = block->columns;
    } else {
        object.shape = {block->rows, stored.columns};
        object.shape.resize(stored.dimensions);
    }
    return object;
}

Index columns_of(const FileObject& object) { return object.shape.size() == 2 ? object.shape[1] : 1; }

void check(const FileObject& object) {
    const auto& [name, shape, offsets, columns, values, storage] = object;
    const Index count = std::visit([](auto span) { return std::ssize(span); }, values);
    if (name.empty() || name.find('\0') != std::string::npos) refuse("a name to save is empty or holds a null byte");
    if (shape.empty() || shape.size() > 2 || std::ranges::min(shape) < 0)
        refuse("the shape of {} must be one or two lengths", name);
    const Index width = columns_of(object);
    if (offsets.empty()) {
        if (width == 0 ? count != 0 : count % width != 0 || count / width != shape[0])
            refuse("{} has {} values, but {} rows and {} columns", name, count, shape[0], width);
        return;
    }
    if (values.index() > 1) refuse("{} is sparse, so its values must be in double precision", name);
    if (std::ssize(offsets) - 1 != shape[0] || offsets.front() != 0 || !std::ranges::is_sorted(offsets) ||
        offsets.back() != count || std::ssize(columns) != count)
        refuse("the offsets of {} must rise in {} steps from 0 to its {} columns and values", name, shape[0], count);
    for (const Index column : columns) {
        if (column < 0 || column >= width) refuse("{} has an entry in column {}, but {} columns", name, column, width);
    }
}

void check_together(const Communicator& ranks, const std::vector<FileObject>& objects) {
    std::string kinds;
    for (const FileObject& object : objects) {
        kinds += fmt::format("{} {} {} {} {}\n", object.name, object.offsets.empty(), object.values.index(),
                             object.shape.size(), columns_of(object));
    }
    ranks.require_same(kinds, "other names, types or shapes to save");
    const auto a = std::ranges::find(objects, "A", &FileObject::name);
    const auto b = std::ranges::find(objects, "b", &FileObject::name);
    if (a == objects.end() || b == objects.end()) return;
    const Index a_rows = ranks.sum(a->shape[0]);
    const Index b_rows = ranks.sum(b->shape[0]);
    if (a_rows != b_rows) refuse("A has {} rows, but b has {}", a_rows, b_rows);
}

/// Collective. Calls `sparse` or `dense` with a copy of the object as a block.
template <class Sparse, class Dense>
void with_block(const Communicator& ranks, const FileObject& object, const Sparse& sparse, const Dense& dense) {
    const Index rows = ranks.sum(object.shape[0]);
    const Index first_row = ranks.sum_before(object.shape[0]);
    const auto pass = [&]<class Value>(std::span<const Value> given) {
        using T = Counterpart<Value>;
        HostArray<T> values;
        HostArray<Index> offsets;
        HostArray<Index> columns;
        ranks.agree([&] {
            values.resize(given.size());
            if (!given.empty()) std::memcpy(static_cast<void*>(values.data()), given.data(), given.size_bytes());
            offsets.assign(object.offsets.begin(), object.offsets.end());
            columns.assign(object.columns.begin(), object.columns.end());
        });
        if (offsets.empty()) {
            dense(DenseBlock<T>{rows, first_row, object.shape[0], columns_of(object), std::move(values)});
        } else if constexpr (is_wide<T>) {
            sparse(CsrBlock<T>{rows, columns_of(object), first_row, std::move(offsets), std::move(columns),
                               std::move(values)});
        }
    };
    std::visit(pass, object.values);
}

void save_as_array(const Communicator& ranks, const std::string& file, const std::vector<FileObject>& objects) {
    if (objects.size() > 1)
        refuse("{} names a format that holds one matrix; save each to its own file, or all to a .h5", file);
    io::ArrayFile output(ranks, file, {}, {"save"});
    with_block(
        ranks, objects.front(), [&](const auto& block) { output.write(block); },
        [&](const auto& block) { output.write(block, static_cast<int>(objects.front().shape.size())); });
    output.commit();
}

}  // namespace

std::vector<FileObject> load(MPI_Comm communicator, const std::string& file) {
    agree(communicator, [&] {
        if (file.find('\0') != std::string::npos) refuse("the file's name holds a null byte");
    });
    const Communicator ranks(communicator);
    ranks.require_same(file, "another file to load");
    const io::hdf5::QuietErrors quiet;
    std::vector<FileObject> objects;
    for (const io::StoredMatrix& stored : io::objects_named(ranks, file)) {
        objects.push_back(std::visit([&](auto block) { return object_of(stored, std::move(block)); },
                                     io::read_even_share(ranks, stored)));
    }
    return objects;
}

void save(MPI_Comm communicator, const std::string& file, const std::vector<FileObject>& objects) {
    agree(communicator, [&] {
        if (file.find('\0') != std::string::npos) refuse("the file's name holds a null byte");
        if (objects.empty()) refuse("there is nothing to save");
        std::ranges::for_each(objects, check);
    });
    const Communicator ranks(communicator);
    ranks.require_same(file, "another file to save to");
    check_together(ranks, objects);
    const io::hdf5::QuietErrors quiet;
    if (io::names_array_file(file)) return save_as_array(ranks, file, objects);
    io::OutputFile output(ranks, file, {}, io::Results{"save"});
    for (const FileObject& object : objects) {
        const auto dimensions = static_cast<int>(object.shape.size());
        with_block(
            ranks, object, [&](const auto& block) { output.write_sparse(object.name, block); },
            [&](const auto& block) { output.write_rows(object.name, block, dimensions); });
    }
    output.commit();
}

}  // namespace krylith
