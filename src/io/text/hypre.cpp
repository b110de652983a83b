#include "io/text/hypre.hpp"

#include <algorithm>

#include "io/file_pattern.hpp"
#include "io/text/shared_lines.hpp"

namespace krylith::io::hypre {
namespace {

/// Where the dot before a part's number is, if the name has one.
std::size_t numbered_at(const std::string& name) {
    const std::size_t dot = name.find_last_not_of("0123456789");
    return dot != std::string::npos && name[dot] == '.' && name.size() - dot > 5 ? dot : std::string::npos;
}

/// With its letter and its sign, of a line's last number.
Index exponent_length(std::string_view line) {
    line = trimmed(line);
    const std::size_t mark = line.find_last_of("e ");
    return mark != std::string_view::npos && line[mark] == 'e' ? static_cast<Index>(line.size() - mark) : 0;
}

/// Only integers, so that the ranks can pool them by a sum.
struct Part {
    Index first_row;
    Index last_row;
    Index first_column;
    Index last_column;
    Index is_matrix;
    Index is_complex;
    Index body_start;
    Index bytes;
    Index exponent_length = 0;  ///< of its first entry
};

Part read_part(const Source& source) {
    LineReader lines(source);
    std::string_view line;
    const auto next_line = [&] {
        constexpr Index within = 1 << 16;
        while (lines.position() < within && lines.next(line)) {
            if (!Words(line).empty()) return line;
        }
        return line = {};
    };
    const std::vector<Index> range = integers_in(next_line());
    const bool is_matrix = range.size() == 4;
    if ((!is_matrix && range.size() != 2) || range[1] < range[0] - 1 || (is_matrix && range[3] < range[2] - 1))
        refuse("{} starts with {}, but a part of hypre's starts with its first and last row", source.name,
               quoted(line));
    Part part{range[0],          range[1], is_matrix ? range[2] : 0, is_matrix ? range[3] : 0,
              is_matrix ? 1 : 0, 0,        lines.position(),         text_size(source)};
    if (const std::vector<Index> components = integers_in(next_line()); !is_matrix && components.size() == 4) {
        part.last_column = components[0] - 1;
        part.body_start = lines.position();
    }
    part.is_complex = line.find(',') != std::string_view::npos ? 1 : 0;
    part.exponent_length = std::min<Index>(exponent_length(line), 4);
    if (!is_matrix && (part.last_column < 0 || static_cast<double>(part.last_row - part.first_row + 1) *
                                                       static_cast<double>(part.last_column + 1) >
                                                   static_cast<double>(part.bytes)))
        refuse("{} promises rows {} to {}, more than its {} bytes can hold; it is cut short", source.name,
               part.first_row, part.last_row, part.bytes);
    return part;
}

struct Parts {
    std::vector<Source> sources;
    std::vector<Part> parts;
    Part whole;

    /// A complex build writes "real , imaginary".
    ComplexDouble take_scalar(Words& words) const {
        const double real_part = take_real(words, "value");
        if (whole.is_complex == 0) return real_part;
        if (words.word() != ",") throw BadLine("a complex value is written as 'real , imaginary'");
        return {real_part, take_real(words, "imaginary part")};
    }

    /// Gives the row.
    Index parse(Words& words, const Part& part, Entries& entries) const {
        // A matrix may have entries in the rows of other parts, which hypre adds to those.
        const Part& allowed = whole.is_matrix != 0 ? whole : part;
        const Index row = take_index(words, "row", allowed.first_row, allowed.last_row) - whole.first_row;
        if (whole.is_matrix != 0) {
            const std::optional<Index> column = words.whole();
            if (!column || *column < whole.first_column || *column > whole.last_column) {
                throw BadLine(
                    fmt::format("the column is {}, but those of its {} part(s) run from {} to {}; is a part missing?",
                                quoted(words.last()), parts.size(), whole.first_column, whole.last_column));
            }
            entries.add(row, *column - whole.first_column, take_scalar(words));
        } else {
            for (Index column = 0; column <= whole.last_column; ++column) entries.add(row, column, take_scalar(words));
        }
        if (!words.empty()) throw BadLine(fmt::format("{} follows the entry", quoted(words.word())));
        return row;
    }

    /// Collective. The ranks share out the bytes of all parts together.
    void read(const Communicator& ranks, Entries& entries) const {
        const RowShare mine = even_share(ranks, whole.bytes);
        std::vector<Index> lines(parts.size());
        // Rows that come once each have this sum of hashes.
        std::uint64_t hashes = 0;
        ranks.agree([&] {
            Index before = 0;
            for (std::size_t k = 0; k < parts.size(); before += parts[k++].bytes) {
                const RowShare bytes{std::max(mine.first - before, parts[k].body_start),
                                     std::min(mine.end - before, parts[k].bytes)};
                for_lines(sources[k], bytes, [&](std::string_view line, Index byte) {
                    Words words(line);
                    if (words.empty()) return;
                    if (byte + std::ssize(line) == parts[k].bytes && exponent_length(line) < parts[k].exponent_length)
                        throw BadLine("the file ends within a number, so it is cut short");
                    hashes += scramble(parse(words, parts[k], entries));
                    ++lines[k];
                });
            }
        });
        if (whole.is_matrix != 0) return;
        ranks.sum_each(std::span(lines));
        for (std::size_t k = 0; k < parts.size(); ++k) {
            if (lines[k] != parts[k].last_row - parts[k].first_row + 1)
                refuse("{} promises rows {} to {}, but has {} of them", sources[k].name, parts[k].first_row,
                       parts[k].last_row, lines[k]);
        }
        const RowShare rows = even_share(ranks, whole.last_row - whole.first_row + 1);
        for (Index row = rows.first; row < rows.end; ++row) hashes -= scramble(row);
        constexpr Index modulus = Index{1} << 40;
        if (ranks.sum(static_cast<Index>(hashes % modulus)) % modulus != 0)
            refuse("{} has some rows twice, and lacks others", sources[0].name);
    }
};

}  // namespace

bool recognises(std::string_view start, const std::string& name) {
    std::vector<std::string_view> lines = first_lines(start, 8);
    std::erase_if(lines, [](std::string_view line) { return trimmed(line).empty(); });
    if (lines.empty()) return false;
    const std::vector<Index> range = integers_in(lines[0]);
    if (range.size() != 2 && range.size() != 4) return false;
    const Index words = lines.size() > 1 ? Words(lines[1]).count() : 0;
    if (range.size() == 4 && (words == 3 || (words == 5 && lines[1].find(" , ") != std::string_view::npos)))
        return range[0] <= range[1] && range[2] <= range[3] + 1;
    if (numbered_at(name) != std::string::npos) return range.size() == 2 || words == 0;
    if (range.size() == 4 || words != 2) return false;
    for (Index k = 1; k < std::ssize(lines); ++k) {
        const std::vector<Index> row = integers_in(Words(lines[k]).word());
        if (row.empty() || row[0] != range[0] + k - 1 || row[0] > range[1]) return false;
    }
    constexpr std::size_t printed_width = 20;  // of "%.14e"
    return lines.size() > 3 || (range[1] - range[0] + 2 == std::ssize(lines) && lines[1].size() > printed_width);
}

std::vector<std::string> parts_named(const std::string& name) {
    const auto exists = [](const std::string& file) { return access(file.c_str(), F_OK) == 0; };
    const auto is_part = [](const std::string& file) { return recognises(LineReader(file).start(), file); };
    if (is_pattern(name)) {
        std::vector<std::string> files = files_named(name);
        return !files.empty() && is_part(files[0]) ? files : std::vector<std::string>();
    }
    const bool numbered = exists(name);
    if (numbered && (numbered_at(name) == std::string::npos || !is_part(name))) return {};
    const std::string stem = numbered ? name.substr(0, numbered_at(name)) : name;
    std::string pattern;
    for (const char letter : stem)
        pattern += std::string_view("*?[\\").find(letter) != std::string_view::npos ? std::string{'\\', letter}
                                                                                    : std::string{letter};
    std::vector<std::string> files = files_named(pattern + ".[0-9][0-9][0-9][0-9][0-9]*");
    std::erase_if(files, [&](const std::string& file) { return numbered_at(file) != stem.size(); });
    if (files.empty() || (!numbered && !is_part(files[0]))) return {};
    for (std::size_t k = 0; k < files.size(); ++k) {
        files[k] = fmt::format("{}.{:05}", stem, k);
        if (!exists(files[k])) refuse("{} is missing, though later parts of {} are there", files[k], stem);
    }
    return files;
}

Objects contents(const Communicator& ranks, const std::vector<Source>& parts, const std::string& name) {
    Parts all{parts, std::vector<Part>(parts.size()), {}};
    const RowShare mine = even_share(ranks, std::ssize(parts));
    ranks.agree([&] {
        for (Index k = mine.first; k < mine.end; ++k) all.parts[k] = read_part(parts[k]);
    });
    ranks.sum_each(std::span(reinterpret_cast<Index*>(all.parts.data()), parts.size() * sizeof(Part) / sizeof(Index)));
    Part& whole = all.whole = all.parts[0];
    for (std::size_t k = 1; k < parts.size(); ++k) {
        const Part& part = all.parts[k];
        whole.bytes += part.bytes;
        whole.is_complex |= part.is_complex;
        if (part.is_matrix != whole.is_matrix || (part.is_matrix == 0 && part.last_column != whole.last_column))
            refuse("{} and {} are not parts of one matrix or vector", parts[0].name, parts[k].name);
        if (part.last_column >= part.first_column) {
            whole.first_column = std::min(whole.first_column, part.first_column);
            whole.last_column = std::max(whole.last_column, part.last_column);
        }
        if (part.last_row < part.first_row) continue;
        if (whole.last_row < whole.first_row) whole.last_row = (whole.first_row = part.first_row) - 1;
        if (part.first_row != whole.last_row + 1) {
            refuse("{} starts with row {}, but the parts before it end with row {}; {}", parts[k].name, part.first_row,
                   whole.last_row,
                   part.first_row > whole.last_row ? "a part is missing" : "is it left from an earlier run?");
        }
        whole.last_row = part.last_row;
    }
    const Index rows = whole.last_row - whole.first_row + 1;
    const Index columns = whole.last_column - whole.first_column + 1;
    Index entries = whole.is_matrix != 0 ? 0 : rows * columns;
    ranks.agree([&] {
        for (Index k = mine.first; k < mine.end && whole.is_matrix != 0; ++k) {
            for_lines(parts[k], {all.parts[k].body_start, all.parts[k].bytes},
                      [&](std::string_view line, Index /*byte*/) { entries += Words(line).empty() ? 0 : 1; });
        }
    });
    if (whole.is_matrix != 0) entries = ranks.sum(entries);
    const auto read = [all](const Communicator& readers, Entries& share) { all.read(readers, share); };
    StoredMatrix matrix =
        streamed_object({name, name}, "", whole.is_matrix != 0, whole.is_complex != 0, rows, columns, entries, {read});
    matrix.dimensions = whole.is_matrix != 0 || columns > 1 ? 2 : 1;
    return {matrix};
}

}  // namespace krylith::io::hypre
