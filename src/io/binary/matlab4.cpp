#include "io/binary/matlab4.hpp"

#include <array>
#include <bit>

namespace krylith::io::matlab4 {
namespace {

constexpr Index header_bytes = 20;
constexpr Index longest_name = 1024;

struct Header {
    enum Kind { full, text, sparse };

    NumberType type;
    Kind kind;
    Index rows;
    Index columns;
    bool complex;
    Index name_bytes;
};

/// The decimal digits of the first integer give the byte order, a zero, the type and the kind.
std::optional<Header> parse_header(std::string_view bytes) {
    if (std::ssize(bytes) < header_bytes) return {};
    for (const bool big_endian : {false, true}) {
        const bool swapped = big_endian != (std::endian::native == std::endian::big);
        const auto integer = [&](std::size_t k) {
            return static_cast<Index>(NumberType{'u', 4, swapped}.decode(&bytes[4 * k]).re);
        };
        const Index code = integer(0) - (big_endian ? 1000 : 0);
        if (code < 0 || code > 52 || code % 10 > 2 || integer(3) > 1 || integer(4) < 1 || integer(4) > longest_name)
            continue;
        constexpr std::array widths{8, 4, 4, 2, 2, 1};
        return Header{{"ffiiuu"[code / 10], widths[code / 10], swapped},
                      Header::Kind(code % 10),
                      integer(1),
                      integer(2),
                      integer(3) == 1,
                      integer(4)};
    }
    return {};
}

BinaryArray part_of(BinaryArray array, Index part, Index length) {
    array.offset += part * length * array.type.bytes;
    array.count = length;
    return array;
}

/// Its columns are the rows, the columns, the real parts and perhaps the imaginary ones. Its last row gives the shape.
StoredMatrix sparse_object(ByteStream& bytes, const BinaryArray& array, const Header& header, const std::string& path) {
    if (header.rows < 1 || header.columns < 3 || header.columns > 4 || header.complex)
        refuse("{} is damaged: a sparse matrix is stored in 3 or 4 columns, not as {} x {}", array.name, header.rows,
               header.columns);
    const auto last_of = [&](Index part) {
        bytes.seek(part_of(array, part, header.rows).end() - array.type.bytes);
        const double length = array.type.decode(bytes.read(array.type.bytes).append(8, ' ').data()).re;
        if (!(length >= 0 && length < 0x1p52) || length != std::floor(length))
            refuse("{} is damaged: it has the length {}", array.name, length);
        return static_cast<Index>(length);
    };
    const Index rows = last_of(0);
    const Index columns = last_of(1);
    const bool complex = header.columns == 4;
    const auto read = [=](const Communicator& ranks, Entries& entries) {
        ranks.agree([&] {
            const auto [first, end] = even_share(ranks, header.rows - 1);
            entries.reserve(end - first);
            BinaryNumbers row(part_of(array, 0, header.rows));
            BinaryNumbers column(part_of(array, 1, header.rows));
            BinaryNumbers real_part(part_of(array, 2, header.rows));
            BinaryNumbers imaginary_part(part_of(array, 3, header.rows));
            for (BinaryNumbers* numbers : {&row, &column, &real_part, &imaginary_part})
                numbers->seek(first, end - first);
            for (Index k = first; k < end; ++k) {
                const Index i = row.index(1, rows, "a row");
                const Index j = column.index(1, columns, "a column");
                entries.add(i - 1, j - 1, {real_part.value().re, complex ? imaginary_part.value().re : 0});
            }
            real_part.finish(ranks);
        });
    };
    return streamed_object(array.source, path, true, complex, rows, columns, header.rows - 1, {read});
}

}  // namespace

bool recognises(std::string_view start) {
    const std::optional<Header> header = parse_header(start);
    return header && std::ssize(start) >= header_bytes + header->name_bytes &&
           start[header_bytes + header->name_bytes - 1] == '\0';
}

Objects contents(const Source& source) {
    constexpr Index most_variables = 1 << 16;
    const Index size = size_of(source);
    ByteStream bytes(source);
    Objects objects;
    for (Index position = 0, variables = 1; position < size; ++variables) {
        if (variables > most_variables)
            refuse("{} has more than {} variables; save the system alone", source.name, most_variables);
        bytes.seek(position);
        const std::optional<Header> header = parse_header(bytes.read(header_bytes));
        if (!header) refuse("{} is a damaged MATLAB -v4 file: no variable starts at byte {}", source.name, position);
        const std::string name = bytes.read(header->name_bytes);
        const std::string path = "/" + name.substr(0, name.find('\0'));
        BinaryArray array{source, source.name + ":" + path, header->type, position + header_bytes + header->name_bytes};
        const int parts = header->complex ? 2 : 1;
        if (static_cast<double>(header->rows) * static_cast<double>(header->columns) * parts * array.type.bytes >
            static_cast<double>(size - array.offset))
            refuse("{} claims to be {} x {}, which a file of {} bytes cannot hold; it is damaged or cut short",
                   array.name, header->rows, header->columns, size);
        array.count = header->rows * header->columns;
        position = part_of(array, parts - 1, array.count).end();
        if (header->kind == Header::sparse) objects.push_back(sparse_object(bytes, array, *header, path));
        if (header->kind != Header::full) continue;
        StoredMatrix& matrix =
            objects.emplace_back(dense_object(array, path, header->rows, header->columns, Orientation::columns));
        matrix.complex = header->complex;
        if (matrix.complex)
            matrix.reader = std::make_shared<const Reader>(
                Reader{.values = array, .imaginary_parts = part_of(array, 1, array.count)});
    }
    return objects;
}

}  // namespace krylith::io::matlab4
