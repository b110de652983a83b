#include "io/output.hpp"

#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <limits>
#include <optional>

#include "core/errors.hpp"
#include "io/descriptor.hpp"
#include "io/hdf5/dataset.hpp"
#include "io/hdf5/file.hpp"
#include "io/location.hpp"
#include "io/transpose.hpp"

namespace krylith::io {
namespace {

using hdf5::check_write;
using hdf5::Handle;

/// The most values in one write. It bounds the buffer in which they are transposed or narrowed.
constexpr Index piece_values = 1 << 21;

/// Through a plain descriptor, whichever driver the environment names.
Handle descriptor_access() {
    Handle access = hdf5::unlocked_access();
    H5Pset_fapl_sec2(access.id());
    return access;
}

/// Closing writes what HDF5 has held back, so it can fail like any write.
void close_file(Handle& file, const std::string& name) { check_write(H5Fclose(file.release()), name); }

/// Runs `work` on a file that this rank alone has open, and closes it. If closing failed, HDF5 would crash at the exit
/// of a program that uses the library. So after any failure, what HDF5 has yet to write goes to memory.
template <class Work>
void edit_and_close(Handle file, const std::string& name, const Work& work) {
    void* own = nullptr;
    check_write(H5Fget_vfd_handle(file.id(), H5P_DEFAULT, &own), name);
    const int descriptor = *static_cast<int*>(own);
    try {
        work(file);
        check_write(H5Fflush(file.id(), H5F_SCOPE_LOCAL), name);
        const int copy = dup(descriptor);  // NFS tells of a failed write when any descriptor is closed
        if (copy >= 0 && close(copy) != 0) fail("cannot write {}: {}", name, std::strerror(errno));
    } catch (...) {
        dup2(Descriptor(memfd_create("discarded", MFD_CLOEXEC)).number(), descriptor);
        H5Fflush(file.id(), H5F_SCOPE_LOCAL);  // only a flush that gets through undoes the state of one that failed
        throw;
    }
    close_file(file, name);
}

/// The limit on the size of a process's files holds in memory too, so it is met before HDF5 can meet it.
void require_within_size_limit(const Handle& file, hsize_t more_bytes, const std::string& name) {
    constexpr hsize_t metadata_bytes = 8192;
    rlimit limit{};
    hsize_t bytes = 0;
    H5Fget_filesize(file.id(), &bytes);
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes + more_bytes + metadata_bytes > limit.rlim_cur)
        fail("cannot write {}: {}", name, std::strerror(EFBIG));
}

Handle open_for_writing(const std::string& path, const Handle& access, const std::string& name) {
    H5Pset_sieve_buf_size(access.id(), 0);  // or a small write would fail unseen, when its dataset is closed
    return Handle(check_write(H5Fopen(path.c_str(), H5F_ACC_RDWR, access.id()), name));
}

Handle with_parent_groups() {
    Handle link(H5Pcreate(H5P_LINK_CREATE));
    H5Pset_create_intermediate_group(link.id(), 1);
    return link;
}

std::string label(const std::string& file, const std::string& name) {
    return Location{file, name.starts_with('/') ? name : "/" + name}.name();
}

template <class T>
std::string_view bytes_of(const T* values, Index count) {
    return {reinterpret_cast<const char*>(values), count * sizeof(T)};
}

}  // namespace

OutputFile::OutputFile(const Communicator& ranks, std::string path, const std::vector<std::string>& input_files,
                       const std::optional<Results>& results)
    : ranks_(ranks),
      path_(std::move(path)),
      command_(results ? results->command : ""),
      destination_(ranks, path_, input_files, results) {
    const FileFormat named = format_named(path_);
    if (!results || named == FileFormat::hdf5 || named == FileFormat::unnamed) return;
    refuse(
        "cannot write {}: {} does not write the format that this ending names; end the name in .h5, .npy, .mtx, .txt "
        "or .csv",
        path_, command_);
}

/// The file is created on first use, so that a job which is killed while it solves leaves nothing behind.
template <class Work>
void OutputFile::edit_on_first_rank(const Work& work) {
    if (!created_) destination_.begin();
    ranks_.agree([&] {
        if (ranks_.rank() != 0) return;
        const Handle access = descriptor_access();
        if (!created_) {
            const hid_t created = H5Fcreate(destination_.temporary().c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, access.id());
            edit_and_close(Handle(check_write(created, path_)), path_, [&](const Handle& file) {
                hdf5::write_attribute(file, hdf5::version_attribute, std::array{hdf5::format_version}, path_);
                if (!command_.empty()) hdf5::write_attribute(file, command_attribute, command_.c_str(), path_);
            });
        }
        edit_and_close(open_for_writing(destination_.temporary(), access, path_), path_, work);
    });
    created_ = true;
}

template <class T>
Index OutputFile::create(const std::string& name, const std::vector<Index>& shape) {
    Index offset = 0;
    edit_on_first_rank([&](const Handle& file) {
        const std::vector<hsize_t> extent(shape.begin(), shape.end());
        const Handle space(H5Screate_simple(static_cast<int>(extent.size()), extent.data(), nullptr));
        const Handle type = hdf5::memory_type<T>();
        require_within_size_limit(file, H5Sget_simple_extent_npoints(space.id()) * sizeof(T), path_);
        const Handle link = with_parent_groups();
        // With its place fixed now, the ranks that fill the dataset change none of the file's metadata.
        const Handle creation(H5Pcreate(H5P_DATASET_CREATE));
        H5Pset_alloc_time(creation.id(), H5D_ALLOC_TIME_EARLY);
        H5Pset_fill_time(creation.id(), H5D_FILL_TIME_NEVER);
        H5Pset_obj_track_times(creation.id(), false);
        const Handle dataset(check_write(
            H5Dcreate2(file.id(), name.c_str(), type.id(), space.id(), link.id(), creation.id(), H5P_DEFAULT),
            label(path_, name)));
        if (H5Sget_simple_extent_npoints(space.id()) > 0)
            offset = check_write(static_cast<Index>(H5Dget_offset(dataset.id())), label(path_, name));
    });
    ranks_.broadcast(offset);
    return offset;
}

template <class T>
void OutputFile::fill(Index offset, Index first_row, MatrixView<const T> rows) {
    const auto row_bytes = static_cast<Index>(rows.columns * sizeof(T));
    destination_.slabs().write(offset + first_row * row_bytes, rows.rows * row_bytes, [&](const auto& sink) {
        if (rows.size() == 0) return;
        const Index panel_rows = std::min(rows.rows, ceil_divide(piece_values, rows.columns));
        HostArray<T> panel(panel_rows * rows.columns);
        for (Index top = 0; top < rows.rows; top += panel_rows) {
            const Index count = std::min(panel_rows, rows.rows - top);
            transpose(&rows(top, 0), rows.stride, panel.data(), rows.columns, rows.columns, count);
            sink(bytes_of(panel.data(), count * rows.columns));
        }
    });
}

/// Writes this rank's `values`, plus `shift` if they are indices, from position `first` of a new dataset.
template <class Stored, class T>
void OutputFile::write_array(const std::string& name, Index length, Index first, std::span<const T> values, T shift) {
    constexpr Index width = sizeof(Stored);
    const Index offset = create<Stored>(name, {length});
    destination_.slabs().write(offset + first * width, std::ssize(values) * width, [&](const auto& sink) {
        HostArray<Stored> buffer;
        for (Index start = 0; start < std::ssize(values); start += piece_values) {
            const Index count = std::min<Index>(piece_values, std::ssize(values) - start);
            if constexpr (std::is_integral_v<T>) {
                buffer.resize(count);
                for (Index k = 0; k < count; ++k) buffer[k] = static_cast<Stored>(values[start + k] + shift);
                sink(bytes_of(buffer.data(), count));
            } else {
                sink(bytes_of(&values[start], count));
            }
        }
    });
}

template <class T>
void OutputFile::write_rows(const std::string& name, const DenseBlock<T>& block, int dimensions) {
    if (dimensions == 1 && block.columns == 1) {
        return write_array<T, T>(name, block.global_rows, block.first_row,
                                 {block.values.data(), std::size_t(block.rows)});
    }
    fill(create<T>(name, {block.global_rows, block.columns}), block.first_row,
         MatrixView<const T>::packed(block.values.data(), block.rows, block.columns));
}

template <class T>
void OutputFile::write_sparse(const std::string& name, const CsrBlock<T>& block) {
    edit_on_first_rank([&](const Handle& file) {
        const std::string shown = label(path_, name);
        const Handle link = with_parent_groups();
        const Handle group(
            check_write(H5Gcreate2(file.id(), name.c_str(), link.id(), H5P_DEFAULT, H5P_DEFAULT), shown));
        hdf5::write_attribute(group, "encoding-type", "csr_matrix", shown);
        hdf5::write_attribute(group, "encoding-version", "0.1.0", shown);  // of anndata's layout
        hdf5::write_attribute(group, "shape", std::array{block.global_rows, block.global_columns}, shown);
    });
    const Index entries = ranks_.sum(block.entries());
    const Index first_entry = ranks_.sum_before(block.entries());
    // Each rank writes where its rows end; rank 0 also writes the leading zero.
    const Index skipped = ranks_.rank() == 0 ? 0 : 1;
    const auto write_indices = [&]<class Stored>(Stored /*type*/) {
        write_array<Stored, Index>(name + "/indptr", block.global_rows + 1, block.first_row + skipped,
                                   std::span(block.offsets).subspan(skipped), first_entry);
        write_array<Stored, Index>(name + "/indices", entries, first_entry, block.columns);
    };
    if (std::max(entries, block.global_columns) <= std::numeric_limits<LocalIndex>::max()) {
        write_indices(LocalIndex{});
    } else {
        write_indices(Index{});
    }
    write_array<T, T>(name + "/data", entries, first_entry, block.values);
}

template <class T>
void OutputFile::write_small(const std::string& name, std::span<const T> row_major, const std::vector<Index>& shape) {
    const Index offset = create<T>(name, shape);
    const std::string_view bytes = bytes_of(row_major.data(), ranks_.rank() == 0 ? std::ssize(row_major) : 0);
    destination_.slabs().write(offset, std::ssize(bytes), [&](const auto& sink) { sink(bytes); });
}

void OutputFile::write_text(const std::string& name, const std::string& text) {
    edit_on_first_rank([&](const Handle& file) { hdf5::write_text(file, name.c_str(), text, path_); });
}

void OutputFile::write_attribute(const std::string& name, Index value) {
    edit_on_first_rank(
        [&](const Handle& file) { hdf5::write_attribute(file, name.c_str(), std::array{value}, path_); });
}

void OutputFile::write_outcome(const std::string& name, const Outcome& outcome) {
    edit_on_first_rank([&](const Handle& file) {
        for (const char* path : {"/", name.c_str()}) {
            const Handle object(check_write(H5Oopen(file.id(), path, H5P_DEFAULT), path_));
            hdf5::write_attribute(object, "converged", std::array{Index{outcome.converged ? 1 : 0}}, path_);
            hdf5::write_attribute(object, "reason", outcome.reason.c_str(), path_);
            hdf5::write_attribute(object, "relative_residual", outcome.relative_residual, path_);
            if (outcome.transpose != "none")
                hdf5::write_attribute(object, "transpose", outcome.transpose.c_str(), path_);
        }
    });
}

void OutputFile::commit() {
    if (!created_) edit_on_first_rank([](const Handle& /*file*/) {});
    created_ = false;
    destination_.commit();
}

void OutputFile::remove() { destination_.remove(); }

#define INSTANTIATE(T)                                                                   \
    template Index OutputFile::create<T>(const std::string&, const std::vector<Index>&); \
    template void OutputFile::fill(Index, Index, MatrixView<const T>);                   \
    template void OutputFile::write_rows(const std::string&, const DenseBlock<T>&, int); \
    template void OutputFile::write_small(const std::string&, std::span<const T>, const std::vector<Index>&);
KRYLITH_FOR_ALL_SCALARS(INSTANTIATE)
INSTANTIATE(Index)
INSTANTIATE(std::uint64_t)
#undef INSTANTIATE
#define INSTANTIATE(T) template void OutputFile::write_sparse(const std::string&, const CsrBlock<T>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace krylith::io
