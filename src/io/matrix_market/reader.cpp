#include "io/matrix_market/reader.hpp"

#include <limits>

#include "io/text/shared_lines.hpp"

namespace krylith::io::matrix_market {
namespace {

/// Entries beyond those that were promised are counted for the message, up to so many.
constexpr Index counted_surplus = 10'000;

/// Gives the count of this rank's entries. Plain text is shared out by bytes. Compressed text can only be read from its
/// start, and its size is not known, so it is shared out by entries.
Index parse_share(const Header& header, int rank, int ranks, Entries& entries) {
    const Index expected = (header.entry_lines / ranks + 1) * (header.symmetry == Symmetry::general ? 1 : 2);
    entries.reserve(ranks == 1 || header.compressed ? expected : expected + expected / 4);

    LineReader lines(header.source);
    std::string_view line;
    Index end_byte = std::numeric_limits<Index>::max();
    Index most_entries = header.entry_lines + counted_surplus;
    Index skipped = 0;
    if (header.compressed) {
        const Index first = cost_before(rank, ranks, header.entry_lines);
        if (rank + 1 < ranks) most_entries = cost_before(rank + 1, ranks, header.entry_lines) - first;
        lines.seek(header.body_start);
        while (skipped < first && lines.next(line)) {
            skipped += Words(line).empty() ? 0 : 1;
            require_entries_in(header, lines.position(), skipped);
        }
    } else {
        const Index body_bytes = header.file_bytes - header.body_start;
        lines.seek(header.body_start + cost_before(rank, ranks, body_bytes));
        end_byte = header.body_start + cost_before(rank + 1, ranks, body_bytes);
    }
    Index count = 0;
    Index byte = 0;
    try {
        while (count < most_entries && (byte = lines.position()) < end_byte && lines.next(line)) {
            if (Words words(line); !words.empty()) {
                parse_entry(words, header, entries);
                ++count;
            }
            if (header.compressed) require_entries_in(header, lines.position(), skipped + count);
        }
    } catch (const BadLine& bad) {
        refuse("{}: {}", line_at(header.source, byte), bad.what());
    }
    return count;
}

/// An array runs down its columns, and from the diagonal if it has a symmetry.
void place_array_entries(Entries& entries, const Header& header, Index entries_before) {
    const auto top_of = [&](Index column) {
        if (header.symmetry == Symmetry::general) return Index{0};
        return header.symmetry == Symmetry::skew_symmetric ? column + 1 : column;
    };
    Index row = top_of(0) + entries_before;
    Index column = 0;
    entries.place([&](Index& its_row, Index& its_column) {
        while (row >= header.matrix.rows) row += top_of(++column) - header.matrix.rows;
        its_row = row++;
        its_column = column;
    });
}

void read_entries(const Communicator& ranks, const Header& header, Entries& entries) {
    Index count = 0;
    ranks.agree([&] { count = parse_share(header, ranks.rank(), ranks.size(), entries); });
    if (const Index found = ranks.sum(count); found != header.entry_lines) {
        refuse("{}, line {} promises {} entries, but the file holds {}{}", header.source.name, header.lines,
               header.entry_lines, found, found >= header.entry_lines + counted_surplus ? " or more" : "");
    }
    if (!header.matrix.sparse) place_array_entries(entries, header, ranks.sum_before(count));
    entries.add_mirror_images(ranks, header.symmetry, "banner");
}

}  // namespace

void parse_entry(Words& words, const Header& header, Entries& entries) {
    const StoredMatrix& matrix = header.matrix;
    const auto index = [&](const char* what, Index count) {
        return take_index(words, what, header.base, count - 1 + header.base) - header.base;
    };
    const Index row = matrix.sparse ? index("row", matrix.rows) : 0;
    const Index column = matrix.sparse && matrix.dimensions == 2 ? index("column", matrix.columns) : 0;
    const ComplexDouble value = header.pattern ? 1 : take_value(words, matrix.complex);
    if (!words.empty()) {
        throw BadLine(fmt::format("{} follows the entry, which is complete by the banner", quoted(words.word())));
    }
    if (header.symmetry == Symmetry::skew_symmetric && matrix.sparse && row == column && value != 0)
        throw BadLine("a skew-symmetric matrix has only zeros on its diagonal");
    entries.add(row, column, value);
}

StoredMatrix object_of(const Header& header) {
    const StoredMatrix& sizes = header.matrix;
    const auto read = [header](const Communicator& ranks, Entries& entries) { read_entries(ranks, header, entries); };
    StoredMatrix matrix = streamed_object(header.source, "", sizes.sparse, sizes.complex, sizes.rows, sizes.columns,
                                          sizes.entries, {.read = read, .remarks = header.remarks});
    matrix.dimensions = sizes.dimensions;
    return matrix;
}

}  // namespace krylith::io::matrix_market
