#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "io/byte_stream.hpp"

namespace krylith::io {

/// The lines of a text, without their ends (LF, CRLF or CR) and without a byte-order mark. A text that is marked as
/// UTF-16 comes as UTF-8, in whose bytes all positions count.
class LineReader {
public:
    static constexpr std::size_t longest_line = 1U << 20U;

    explicit LineReader(const Source& source, std::size_t longest = longest_line);
    explicit LineReader(const std::string& path) : LineReader(Source{path, path}) {}

    /// The first kilobytes, until a line is taken.
    [[nodiscard]] std::string_view start() const { return {&buffer_[begin_], end_ - begin_}; }
    /// False at the end of the file. The view holds until the next call, and a line end follows it in memory.
    bool next(std::string_view& line);
    /// Whether the last line lacked its end, as in a file that was cut short.
    [[nodiscard]] bool unterminated() const { return unterminated_; }

    /// Goes on with the first line that starts at `byte` or later. It never goes back.
    void seek(Index byte);
    /// Goes on at a later byte, within a line too, or at the end of the text.
    void pass_to(Index byte);
    /// The byte at which the next line starts.
    [[nodiscard]] Index position() const { return buffer_position_ + static_cast<Index>(begin_); }
    /// Whether the text is the file's own bytes. Any other must be read up to where it is sought.
    [[nodiscard]] bool is_plain() const { return bytes_.is_plain() && !utf16_; }

private:
    static constexpr std::size_t piece_bytes = 1U << 16U;

    void refill();
    std::size_t decode(char* to, std::size_t room);

    std::string name_;
    ByteStream bytes_;
    std::size_t longest_;
    std::shared_ptr<void> utf16_;  ///< iconv's state
    std::string undecoded_;
    std::vector<char> buffer_;
    Index buffer_position_ = 0;
    std::size_t begin_ = 0;
    std::size_t end_ = 0;
    bool exhausted_ = false;
    bool unterminated_ = false;
};

/// Text from a file, made fit for a message: in quotes, shortened and printable.
std::string quoted(std::string_view text);

}  // namespace krylith::io
