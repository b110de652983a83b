#include "io/line_reader.hpp"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "core/errors.hpp"

namespace krylith::io {

LineReader::LineReader(const Source& source, std::size_t longest)
    : name_(source.name), bytes_(source), longest_(longest), buffer_(piece_bytes + 2) {
    refill();
    if (start().starts_with("\xFF\xFE") || start().starts_with("\xFE\xFF")) {
        iconv_t converter = iconv_open("UTF-8", "UTF-16");
        if (reinterpret_cast<std::intptr_t>(converter) == -1)
            refuse("{} is UTF-16, which this system cannot convert", name_);
        utf16_ = {converter, iconv_close};
        undecoded_ = start();
        end_ = 0;
        refill();
    }
    if (start().starts_with("\xEF\xBB\xBF")) begin_ = 3;
}

std::size_t LineReader::decode(char* to, std::size_t room) {
    std::size_t left = room;
    while (left == room) {
        char* from = undecoded_.data();
        std::size_t rest = undecoded_.size();
        if (iconv(utf16_.get(), &from, &rest, &to, &left) == std::size_t(-1) && errno == EILSEQ)
            refuse("{} starts as UTF-16, but does not go on so; save it as UTF-8", name_);
        undecoded_.erase(0, undecoded_.size() - rest);
        if (left != room) break;
        undecoded_.resize(rest + piece_bytes);
        undecoded_.resize(rest + bytes_.read_some(&undecoded_[rest], piece_bytes));
        if (undecoded_.size() > rest) continue;
        if (rest > 0) refuse("{} is UTF-16 text that is cut short", name_);
        break;
    }
    return room - left;
}

void LineReader::refill() {
    const std::size_t kept = end_ - begin_;
    if (kept >= longest_) refuse("{} has a line of more than {} bytes, at byte {}", name_, longest_, position());
    std::memmove(buffer_.data(), buffer_.data() + begin_, kept);
    buffer_position_ = position();
    begin_ = 0;
    if (2 * kept > buffer_.size()) buffer_.resize(2 * buffer_.size());

    constexpr std::size_t longest_letter = 4;
    const std::size_t room = std::min(buffer_.size() - 2 - kept, std::max(longest_ - kept, longest_letter));
    const std::size_t count = utf16_ ? decode(&buffer_[kept], room) : bytes_.read_some(&buffer_[kept], room);
    end_ = kept + count;
    exhausted_ = count == 0;
    buffer_[end_] = '\n';
    buffer_[end_ + 1] = '\0';
}

bool LineReader::next(std::string_view& line) {
    for (std::size_t searched = 0;; refill()) {
        std::size_t stop = begin_ + searched;
        // strcspn also stops at a NUL in the text.
        while (buffer_[stop += std::strcspn(&buffer_[stop], "\r\n")] == '\0') ++stop;
        searched = stop - begin_;
        // A CR at the end of the buffer may be half of a CRLF.
        if (stop + 1 >= end_ && !exhausted_) continue;
        if (begin_ == end_) return false;
        line = {&buffer_[begin_], stop - begin_};
        unterminated_ = stop == end_;
        begin_ = std::min(end_, stop + (buffer_[stop] == '\r' && buffer_[stop + 1] == '\n' ? 2 : 1));
        return true;
    }
}

void LineReader::pass_to(Index byte) {
    while (byte > buffer_position_ + static_cast<Index>(end_) && !exhausted_) {
        begin_ = end_;
        if (!utf16_) {
            buffer_position_ = bytes_.seek(byte);
            begin_ = end_ = 0;
        }
        refill();
    }
    begin_ = std::min<std::size_t>(byte - buffer_position_, end_);
}

void LineReader::seek(Index byte) {
    if (byte <= position()) return;
    pass_to(byte - 1);
    std::string_view rest_of_line;
    next(rest_of_line);
}

std::string quoted(std::string_view text) {
    constexpr std::size_t longest = 60;
    std::string shown = "'";
    for (const char letter : text.substr(0, longest)) {
        const bool printable = (letter >= ' ' && letter <= '~') || letter == '\t';
        shown += printable ? std::string(1, letter) : fmt::format("\\x{:02x}", static_cast<unsigned char>(letter));
    }
    shown += text.size() > longest ? "...'" : "'";
    // Text that was copied from a web page or a terminal looks right to its owner.
    constexpr std::array<std::pair<std::string_view, const char*>, 4> strays{{{"\xC2\xA0", "a no-break space"},
                                                                              {"\xE2\x88\x92", "a typeset minus sign"},
                                                                              {"\x1B[", "a terminal's colour code"},
                                                                              {{"\0", 1}, "a NUL byte"}}};
    for (const auto& [bytes, name] : strays) {
        if (text.substr(0, longest).find(bytes) != std::string_view::npos)
            return fmt::format("{} (with {})", shown, name);
    }
    return shown;
}

}  // namespace krylith::io
