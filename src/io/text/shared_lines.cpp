#include "io/text/shared_lines.hpp"

#include "core/errors.hpp"
#include "io/descriptor.hpp"
#include "io/limits.hpp"

namespace krylith::io {

Index take_index(Words& words, const char* what, Index least, Index most) {
    if (words.empty()) throw BadLine(fmt::format("the {} is missing", what));
    const std::optional<Index> index = words.whole();
    if (!index) throw BadLine(fmt::format("the {} is {}, which is not a whole number", what, quoted(words.last())));
    if (*index >= least && *index <= most) return *index;
    if (least == most) throw BadLine(fmt::format("the {} is {}, but must be {}", what, *index, least));
    throw BadLine(fmt::format("the {0} is {1}, but {0}s run from {2} to {3}", what, *index, least, most));
}

double take_real(Words& words, const char* what) {
    if (words.empty()) throw BadLine(fmt::format("the {} is missing", what));
    const std::optional<double> value = words.real();
    if (!value || !std::isfinite(*value)) {
        throw BadLine(
            fmt::format("the {} is {}, which is not {}", what, quoted(words.last()), value ? "finite" : "a number"));
    }
    return *value;
}

Index text_size(const Source& source) {
    const Index file_bytes = Descriptor::for_reading(source.file).size();
    LineReader lines(source);
    if (lines.is_plain()) return file_bytes;
    const Index limit = most_unpacked_text(file_bytes);
    lines.pass_to(limit + 1);
    if (lines.position() <= limit) return lines.position();
    refuse("{} unpacks to more than {} bytes of text, the limit for a file of its size; unpack it yourself",
           source.name, limit);
}

std::string line_at(const Source& source, Index byte) {
    LineReader lines(source, longest_row);
    Index number = 1;
    for (std::string_view line; lines.position() < byte && lines.next(line);) ++number;
    return fmt::format("{}, line {}", source.name, number);
}

void for_lines(const Source& source, RowShare bytes, const LineParser& parse) {
    if (bytes.first >= bytes.end) return;
    LineReader lines(source, longest_row);
    lines.seek(bytes.first);
    Index byte = 0;
    try {
        for (std::string_view line; (byte = lines.position()) < bytes.end && lines.next(line);) parse(line, byte);
    } catch (const BadLine& bad) {
        refuse("{}: {}", line_at(source, byte), bad.what());
    }
}

void for_shared_lines(const Communicator& ranks, const Source& source, RowShare bytes, const LineParser& parse) {
    const RowShare mine = even_share(ranks, bytes.end - bytes.first);
    ranks.agree([&] { for_lines(source, {bytes.first + mine.first, bytes.first + mine.end}, parse); });
}

}  // namespace krylith::io
