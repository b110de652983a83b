#include "io/amgx.hpp"

#include <algorithm>
#include <array>

#include "io/matrix_market/reader.hpp"
#include "io/text/shared_lines.hpp"

namespace krylith::io::amgx {
namespace {

constexpr Index largest_block = 1024;

void require_block(const Source& source, Index height, Index width) {
    if (height == width && height >= 1 && height <= largest_block) return;
    refuse("{} has blocks of {} x {}, but they must be square, of order 1 to {}", source.name, height, width,
           largest_block);
}

/// The text after the size line, which AmgX reads word by word.
struct Body {
    enum Section { matrix, diagonal, rhs, solution, sections };

    matrix_market::Header header;
    Index bytes = 0;
    Index block = 1;
    std::array<Index, sections> values{};

    [[nodiscard]] Index words_of_value() const { return header.matrix.complex ? 2 : 1; }
    [[nodiscard]] Index words_of(int section) const {
        return values[section] * (words_of_value() + (section == matrix ? 2 : 0));
    }

    /// Collective. The first word of each section's values, and of this rank's lines. AmgX writes a vector's length
    /// before it, but reads files without one, so the count of words tells.
    [[nodiscard]] std::pair<std::array<Index, sections>, Index> locate(const Communicator& ranks) const {
        Index mine = 0;
        for_shared_lines(ranks, header.source, {header.body_start, bytes},
                         [&](std::string_view line, Index /*byte*/) { mine += Words(line).count(); });
        const Index found = ranks.sum(mine);
        for (const Index lengths : {0, 1}) {
            std::array<Index, sections> starts{};
            Index words = 0;
            for (int section = 0; section < sections; ++section) {
                starts[section] = words += section >= rhs && values[section] > 0 ? lengths : 0;
                words += words_of(section);
            }
            if (words == found) return {starts, ranks.sum_before(mine)};
        }
        refuse(
            "{} has {} numbers after its sizes, but they and its AmgX line promise {} for the entries, {} for the "
            "diagonal, {} for b and {} for x",
            header.source.name, found, words_of(matrix), words_of(diagonal), words_of(rhs), words_of(solution));
    }

    /// Collective. The entries of one section.
    void read(const Communicator& ranks, Section wanted, Entries& entries) const {
        const auto located = locate(ranks);
        const std::array<Index, sections>& starts = located.first;
        Index word = located.second;
        for_shared_lines(ranks, header.source, {header.body_start, bytes}, [&](std::string_view line, Index /*byte*/) {
            for (Words words(line); !words.empty();) {
                const Index k = word - starts[wanted];
                if (k < 0 || k >= words_of(wanted)) {
                    if (k == -1 && wanted >= rhs && starts[wanted] > starts[wanted - 1] + words_of(wanted - 1)) {
                        take_index(words, "length of the vector", values[wanted], values[wanted]);
                    } else {
                        words.word();
                    }
                    ++word;
                } else if (wanted == matrix) {
                    matrix_market::parse_entry(words, header, entries);
                    word += 2 + words_of_value();
                } else {
                    const Index value = k / words_of_value();
                    const Index row = wanted == diagonal ? value / block : value;
                    entries.add(row, wanted == diagonal ? row / block * block + value % block : 0,
                                take_value(words, header.matrix.complex));
                    word += words_of_value();
                }
            }
        });
    }
};

}  // namespace

Objects text_contents(matrix_market::Header header) {
    const Source source = header.source;
    const StoredMatrix sizes = header.matrix;
    Body body;
    std::vector<Index> block_sizes;
    body.values[Body::matrix] = header.entry_lines;
    for (Words words(header.amgx); !words.empty();) {
        const std::optional<Index> size = words.whole();
        if (size) block_sizes.push_back(*size);
        if (words.last() == "diagonal") body.values[Body::diagonal] = sizes.rows;
        if (words.last() == "rhs") body.values[Body::rhs] = sizes.rows;
        if (words.last() == "solution") body.values[Body::solution] = sizes.columns;
        if (words.last() == "base0") header.base = 0;
    }
    if (body.values == decltype(body.values){header.entry_lines}) return {matrix_market::object_of(header)};
    if (!block_sizes.empty()) require_block(source, block_sizes.front(), body.block = block_sizes.back());
    if (!sizes.sparse || sizes.dimensions != 2 || header.pattern || sizes.rows % body.block != 0 ||
        (body.values[Body::diagonal] > 0 && sizes.rows > sizes.columns))
        refuse("{} has an AmgX line, so it must list the entries of whole blocks, with their values", source.name);
    body.header = header;
    body.bytes = text_size(source);
    if (*std::max_element(body.values.begin(), body.values.end()) > body.bytes)
        refuse("{} promises a system of order {}, more than a text of {} bytes can hold", source.name, sizes.rows,
               body.bytes);
    body.values[Body::diagonal] *= body.block;

    const auto read_matrix = [body](const Communicator& ranks, Entries& entries) {
        body.read(ranks, Body::matrix, entries);
        entries.add_mirror_images(ranks, body.header.symmetry, "banner");
        if (body.values[Body::diagonal] > 0) body.read(ranks, Body::diagonal, entries);
    };
    Objects objects{streamed_object(source, "/A", true, sizes.complex, sizes.rows, sizes.columns,
                                    sizes.entries + body.values[Body::diagonal], {read_matrix})};
    for (const Body::Section section : {Body::rhs, Body::solution}) {
        const Index length = body.values[section];
        if (length == 0) continue;
        const auto read = [body, section](const Communicator& ranks, Entries& entries) {
            body.read(ranks, section, entries);
        };
        objects.push_back(streamed_object(source, section == Body::rhs ? "/b" : "/x", false, sizes.complex, length, 1,
                                          length, {read}));
        objects.back().dimensions = 1;
    }
    return objects;
}

Objects binary_contents(const Source& source) {
    enum Field {
        has_matrix,
        has_rhs,
        has_solution,
        format,
        has_diagonal,
        block_height,
        block_width,
        block_rows,
        blocks,
        fields
    };
    constexpr Index complex_format = 16;
    BinaryArray last{source, source.name + ": the header", {'u', 4}, std::ssize(binary_signature), fields};
    std::array<Index, fields> header{};
    BinaryNumbers numbers(last);
    for (Index& field : header) field = numbers.index(0, (Index{1} << 31) - 1, "a size");
    if (header[has_matrix] == 0 || (header[format] & ~complex_format) != 0)
        refuse("{} is an AmgX file without a matrix in CSR", source.name);
    const Index block = header[block_height];
    require_block(source, block, header[block_width]);
    const Index lines = header[block_rows];
    const Index n = lines * block;
    const NumberType scalar = header[format] == complex_format ? NumberType{'c', 16} : NumberType{'f', 8};
    const auto next_array = [&](const char* name, NumberType type, Index count) {
        return last = {source, source.name + ": " + name, type, last.end(), count};
    };
    const BinaryArray offsets = next_array("the row offsets", {'i', 4}, lines + 1);
    const BinaryArray indices = next_array("the column indices", {'i', 4}, header[blocks]);
    const BinaryArray values = next_array("the values", scalar, header[blocks] * block * block);
    const BinaryArray diagonal = next_array("the diagonal", scalar, header[has_diagonal] != 0 ? n * block : 0);

    const auto read = [=](const Communicator& ranks, Entries& entries) {
        ranks.agree([&] {
            BinaryNumbers offset(offsets);
            BinaryNumbers index(indices);
            BinaryNumbers value(values);
            const RowShare mine = even_share(ranks, diagonal.count > 0 ? lines : 0);
            const auto begin = [&](Index first, Index count) {
                entries.reserve((count + mine.end - mine.first) * block * block);
                value.seek(first * block * block, count * block * block);
            };
            const auto take = [&](Index row, Index column) {
                for (Index k = 0; k < block * block; ++k)
                    entries.add(row * block + k / block, column * block + k % block, value.value());
            };
            walk_compressed(ranks, {lines, lines, indices.count, 0}, offset, index, begin, take);
            value.seek(values.count + mine.first * block * block, (mine.end - mine.first) * block * block);
            for (Index row = mine.first; row < mine.end; ++row) take(row, row);
            value.finish(ranks);
        });
    };
    Objects objects{
        streamed_object(source, "/A", true, scalar.kind == 'c', n, n, values.count + diagonal.count, {read})};
    for (const Field field : {has_rhs, has_solution}) {
        if (header[field] == 0) continue;
        const char* path = field == has_rhs ? "/b" : "/x";
        objects.emplace_back(dense_object(next_array(path, scalar, n), path, n, 1, Orientation::rows)).dimensions = 1;
    }
    if (const Index size = size_of(source); size != last.end())
        refuse("{} has {} bytes, but its header promises {}; it is damaged or cut short", source.name, size,
               last.end());
    return objects;
}

}  // namespace krylith::io::amgx
