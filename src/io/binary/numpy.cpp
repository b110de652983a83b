#include "io/binary/numpy.hpp"

#include <algorithm>
#include <bit>

#include "io/line_reader.hpp"
#include "io/results.hpp"
#include "io/text/words.hpp"

namespace krylith::io::numpy {
namespace {

constexpr bool little_endian = std::endian::native == std::endian::little;

struct Array : BinaryArray {
    std::string descriptor;
    std::vector<Index> shape;
    bool fortran_order = false;
    std::string remarks;
};

/// What follows a key in the header, which is a Python dictionary.
std::string_view after_key(std::string_view header, const std::string& key, const std::string& name) {
    const std::size_t at = std::min(header.find("'" + key + "'"), header.find('"' + key + '"'));
    const std::size_t colon = header.find(':', at);
    if (colon == std::string_view::npos) refuse("{} is a damaged NumPy file: its header has no '{}'", name, key);
    return trimmed(header.substr(colon + 1));
}

void parse_header(std::string_view header, Array& array) {
    const std::string_view type = after_key(header, "descr", array.name);
    if (type.starts_with('[')) refuse("{} is a structured array; save one of its fields, or a plain array", array.name);
    if (!type.empty()) array.descriptor = type.substr(1, type.find(type[0], 1) - 1);
    std::string_view code = array.descriptor;
    array.type.swapped = code.starts_with(little_endian ? '>' : '<');
    code.remove_prefix(std::min(code.find_first_not_of("<>|="), code.size()));
    array.type.kind = code.empty() ? ' ' : code[0];
    array.type.bytes = 0;
    if (!code.empty()) std::from_chars(code.data() + 1, code.data() + code.size(), array.type.bytes);
    if (array.type.kind == 'O') {
        refuse(
            "{} holds pickled Python objects, which are never loaded; save a sparse matrix with scipy.sparse.save_npz, "
            "and anything else as an array of numbers",
            array.name);
    }

    const std::string_view order = after_key(header, "fortran_order", array.name);
    array.fortran_order = order.starts_with("True");
    const std::string_view shape = after_key(header, "shape", array.name);
    std::string lengths(shape.substr(0, shape.find(')')));
    std::ranges::replace_if(
        lengths, [](char letter) { return letter == '(' || letter == ',' || letter == 'L'; }, ' ');
    array.shape = integers_in(lengths);
    if (!shape.starts_with('(') || (array.shape.empty() && !trimmed(lengths).empty()) ||
        std::ranges::any_of(array.shape, [](Index length) { return length < 0; }) ||
        (!array.fortran_order && !order.starts_with("False")))
        refuse("{} is a damaged NumPy file: its header is {}", array.name, quoted(trimmed(header)));
}

/// The size is checked only for numbers.
Array open_array(const Source& source) {
    constexpr Index longest_header = 1 << 16;
    constexpr Index longest_remarks = 1 << 10;
    Array array;
    array.source = source;
    array.name = source.name;
    ByteStream bytes(source);
    const std::string start = bytes.read(8);
    if (start.size() < 8 || !start.starts_with(signature)) refuse("{} is cut short, or no NumPy file", source.name);
    if (start[6] < 1 || start[6] > 3)
        refuse("{} has version {} of NumPy's format, but 1 to 3 are known", source.name, int{start[6]});
    const NumberType length_type{'u', start[6] == 1 ? 2 : 4, !little_endian};
    const auto length = static_cast<Index>(length_type.decode((bytes.read(length_type.bytes) + "    ").data()).re);
    const std::string header = bytes.read(std::min(length, longest_header));
    if (std::ssize(header) != length)
        refuse("{} has a header of {} bytes, which is cut short or past the limit of {}", source.name, length,
               longest_header);
    parse_header(header, array);
    array.offset = 8 + length_type.bytes + length;
    if (!array.type.is_known()) return array;

    double count = 1;
    for (const Index extent : array.shape) count = std::min(count * static_cast<double>(extent), 0x1p55);
    array.count = static_cast<Index>(count);
    const Index size = source.bytes >= 0 ? source.bytes : bytes.seek(array.end());
    if (size < array.end())
        refuse("{} promises {} numbers of {} bytes, but has {} bytes; it is cut short", source.name, array.count,
               array.type.bytes, size);
    if (source.bytes == array.end()) return array;
    if (source.bytes <= array.end() + longest_remarks) {
        bytes.seek(array.end());
        array.remarks = bytes.read(longest_remarks);
        if (array.remarks.empty() || array.remarks.find(command_comment) != std::string::npos) return array;
    }
    refuse("{} goes on after its {} numbers; save each array to a file of its own, or all with savez", source.name,
           array.count);
}

Array open_numbers(const Source& source) {
    Array array = open_array(source);
    if (!array.type.is_known())
        refuse("{} has the dtype {}, which is no type of numbers", source.name, io::quoted(array.descriptor));
    return array;
}

/// The arrays of a sparse matrix. `outer` is indptr, row or offsets, and `inner` is indices or col.
struct Sparse {
    std::string format;
    Index rows = 0;
    Index columns = 0;
    Array data;
    Array outer;
    Array inner;

    void read_compressed(const Communicator& ranks, Entries& entries) const {
        const bool by_columns = format == "csc";
        const Index height = format == "bsr" ? data.shape[1] : 1;
        const Index width = format == "bsr" ? data.shape[2] : 1;
        BinaryNumbers offsets(outer);
        BinaryNumbers indices(inner);
        BinaryNumbers values(data);
        // In Fortran's order, each place in a block has its values for all blocks together.
        HostArray<ComplexDouble> gathered;
        Index taken = 0;
        const auto begin = [&](Index first, Index count) {
            entries.reserve(count * height * width);
            values.seek(first * height * width, count * height * width);
            if (!data.fortran_order || count == 0) return;
            gathered.resize(count * height * width);
            for (Index place = 0; place < height * width; ++place) {
                values.seek(place * inner.count + first, count);
                for (Index k = 0; k < count; ++k)
                    gathered[(k * height + place % height) * width + place / height] = values.value();
            }
        };
        const CompressedPattern pattern{outer.count - 1, by_columns ? rows : columns / width, inner.count, 0};
        walk_compressed(ranks, pattern, offsets, indices, begin, [&](Index line, Index index) {
            if (by_columns) std::swap(line, index);
            for (Index i = 0; i < height; ++i) {
                for (Index j = 0; j < width; ++j)
                    entries.add(line * height + i, index * width + j,
                                gathered.empty() ? values.value() : gathered[taken++]);
            }
        });
        for (BinaryNumbers* numbers : {&offsets, &indices, &values}) numbers->finish(ranks);
    }

    /// A vector has no `outer`.
    void read_coordinates(const Communicator& ranks, Entries& entries) const {
        const auto [first, end] = even_share(ranks, data.count);
        entries.reserve(end - first);
        BinaryNumbers row(outer.shape.empty() ? inner : outer);
        BinaryNumbers column(inner);
        BinaryNumbers values(data);
        for (BinaryNumbers* numbers : {&row, &column, &values}) numbers->seek(first, end - first);
        for (Index k = first; k < end; ++k) {
            const Index i = outer.shape.empty() ? 0 : row.index(0, rows - 1, "a row");
            const Index j = column.index(0, columns - 1, "a column");
            entries.add(i, j, values.value());
        }
        for (BinaryNumbers* numbers : {&row, &column, &values}) numbers->finish(ranks);
    }

    /// data[d, j] lies in column j. What falls outside the matrix is padding, and may be anything.
    void read_diagonals(const Communicator& ranks, Entries& entries) const {
        const Index diagonals = data.shape[0];
        const Index length = data.shape[1];
        const RowShare mine = even_share(ranks, diagonals == 0 ? 0 : std::min(length, columns));
        if (mine.first == mine.end && ranks.rank() + 1 < ranks.size()) return;
        entries.reserve((mine.end - mine.first) * diagonals);
        BinaryNumbers stored_offsets(outer);
        std::vector<Index> offsets(mine.first == mine.end ? 0 : diagonals);
        for (Index& offset : offsets) offset = stored_offsets.index(-(Index{1} << 52), Index{1} << 52, "an offset");
        BinaryNumbers values(data);
        const auto take = [&](Index d, Index j) {
            const Index row = j - offsets[d];
            if (row < 0 || row >= rows) return;
            const Index k = data.fortran_order ? j * diagonals + d : d * length + j;
            values.seek(k, data.count - k);
            if (const ComplexDouble value = values.value(); value != 0) entries.add(row, j, value);
        };
        const Index count = mine.end - mine.first;
        for (Index k = 0; k < count * diagonals; ++k)
            data.fortran_order ? take(k % diagonals, mine.first + k / diagonals)
                               : take(k / count, mine.first + k % count);
        for (BinaryNumbers* numbers : {&stored_offsets, &values}) numbers->finish(ranks);
    }

    [[nodiscard]] bool fits_together() const {
        if (data.shape.size() != (format == "bsr" ? 3 : format == "dia" ? 2 : 1)) return false;
        if (format == "dia") return outer.count == data.shape[0];
        if (inner.count != data.shape[0]) return false;
        if (format == "coo") return outer.shape.empty() ? rows == 1 : outer.count == inner.count;
        if (format != "bsr") return outer.count == (format == "csc" ? columns : rows) + 1;
        const Index height = data.shape[1];
        const Index width = data.shape[2];
        return height > 0 && width > 0 && rows % height == 0 && columns % width == 0 &&
               outer.count == rows / height + 1 && static_cast<double>(height) * static_cast<double>(width) < 0x1p55;
    }
};

/// SciPy has written it both as bytes and as Unicode.
std::string text_of(const Source& source) {
    ByteStream bytes(source);
    bytes.seek(open_array(source).offset);
    std::string text = bytes.read(64);
    std::erase(text, '\0');
    return text;
}

std::string unstated_format(const Sparse& matrix, Orientation layout, const std::string& file) {
    if (layout != Orientation::unknown) return layout == Orientation::rows ? "csr" : "csc";
    if (matrix.rows != matrix.columns) return matrix.outer.count == matrix.rows + 1 ? "csr" : "csc";
    refuse("{} does not say whether its arrays are CSR or CSC; give --layout csr or --layout csc, or use save_npz",
           file);
}

}  // namespace

Objects contents(const Source& source) {
    const bool in_archive = !source.path.empty();
    const Array array = in_archive ? open_array(source) : open_numbers(source);
    const std::vector<Index>& shape = array.shape;
    if (in_archive && (!array.type.is_known() || shape.empty() || shape.size() > 2)) return {};
    if (shape.size() > 2)
        refuse("{} has {} dimensions, but a matrix has two and a vector one; reshape it", source.name, shape.size());
    StoredMatrix matrix = dense_object(array, "", shape.empty() ? 1 : shape[0], shape.size() == 2 ? shape[1] : 1,
                                       array.fortran_order ? Orientation::columns : Orientation::rows);
    matrix.dimensions = shape.size() == 2 ? 2 : 1;
    matrix.reader = std::make_shared<const Reader>(Reader{.values = array, .remarks = array.remarks});
    return {matrix};
}

std::optional<StoredMatrix> take_sparse_matrix(std::map<std::string, Source>& members, Orientation layout) {
    const auto has = [&](const char* name) { return members.contains(name); };
    if (!has("shape") || !has("data") || !(has("format") || has("indptr") || has("row"))) return {};
    const Source whole{members["data"].file, members["data"].file};
    const auto take = [&](const char* name) {
        if (!has(name)) refuse("{} is a sparse matrix that lacks its array '{}'", whole.name, name);
        return members.extract(name).mapped();
    };
    const auto take_indices = [&](const char* name) {
        Array array = open_numbers(take(name));
        if (array.type.kind == 'c') refuse("{} is complex, but must hold integers", array.name);
        return array;
    };
    Sparse matrix;
    const Array shape = take_indices("shape");
    if (shape.count < 1 || shape.count > 2)
        refuse("{} has {} dimensions, but a matrix has two", whole.name, shape.count);
    BinaryNumbers lengths(shape);
    matrix.rows = shape.count == 2 ? lengths.index(0, Index{1} << 52, "a length") : 1;
    matrix.columns = lengths.index(0, Index{1} << 52, "a length");
    matrix.data = open_numbers(take("data"));
    std::string& format = matrix.format;
    format = has("format") ? text_of(take("format")) : has("row") ? "coo" : "";
    if (format == "coo") {
        if (!has("coords")) matrix.outer = take_indices("row");
        matrix.inner = take_indices(has("coords") ? "coords" : "col");
    } else if (format == "dia") {
        matrix.outer = take_indices("offsets");
    } else if (format == "csr" || format == "csc" || format == "bsr" || format.empty()) {
        matrix.outer = take_indices("indptr");
        matrix.inner = take_indices("indices");
        if (format.empty()) format = unstated_format(matrix, layout, whole.name);
    } else {
        refuse("{} has the format {}, but csr, csc, coo, bsr and dia are known", whole.name, io::quoted(format));
    }
    if (!matrix.fits_together())
        refuse("{} is damaged: the lengths of its arrays do not fit a {} x {} matrix in {}", whole.name, matrix.rows,
               matrix.columns, format);
    // Entries may repeat, but equal ones compress so well that a small file could fill the memory with them.
    constexpr double most_surplus = 1 << 24;
    if (static_cast<double>(matrix.data.count) >
        most_surplus + 16 * static_cast<double>(matrix.rows) * static_cast<double>(matrix.columns))
        refuse("{} has {} entries for a {} x {} matrix; call sum_duplicates before saving it", whole.name,
               matrix.data.count, matrix.rows, matrix.columns);

    const auto read = [matrix](const Communicator& ranks, Entries& entries) {
        ranks.agree([&] {
            if (matrix.format == "dia") return matrix.read_diagonals(ranks, entries);
            matrix.format == "coo" ? matrix.read_coordinates(ranks, entries) : matrix.read_compressed(ranks, entries);
        });
    };
    StoredMatrix stored = streamed_object(whole, "", true, matrix.data.type.kind == 'c', matrix.rows, matrix.columns,
                                          matrix.data.count, {read});
    stored.single_precision = matrix.data.type.is_single();
    return stored;
}

std::string header_for(NumberType type, const std::vector<Index>& shape) {
    constexpr std::size_t alignment = 64;
    std::string text =
        fmt::format("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': ({},{}), }}", little_endian ? '<' : '>',
                    type.kind, type.bytes, shape[0], shape.size() == 2 ? fmt::format(" {}", shape[1]) : "");
    text.resize(ceil_divide(text.size() + 11, alignment) * alignment - 11, ' ');
    return std::string(signature) + '\1' + '\0' + static_cast<char>(text.size() + 1) + '\0' + text + '\n';
}

}  // namespace krylith::io::numpy
