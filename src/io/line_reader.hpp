#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/types.hpp"

struct gzFile_s;

namespace krylith::io {

/// The lines of a plain or gzipped text file, without their ends (LF, CRLF or CR) and without a byte-order mark.
class LineReader {
public:
    static constexpr std::size_t longest_line = 1U << 20U;

    explicit LineReader(const std::string& path);

    /// False at the end of the file. The view holds until the next call, and a line end follows it in memory.
    bool next(std::string_view& line);

    /// Goes on with the first line that starts at `byte` or later. For plain files, and `byte` > 0.
    void seek(Index byte);
    /// The byte at which the next line starts.
    [[nodiscard]] Index position() const { return buffer_position_ + static_cast<Index>(begin_); }
    [[nodiscard]] bool compressed() const;

private:
    void refill();

    std::string path_;
    std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
    std::vector<char> buffer_;
    Index buffer_position_ = 0;
    std::size_t begin_ = 0;
    std::size_t end_ = 0;
    bool exhausted_ = false;
};

/// Text from a file, made fit for a message: in quotes, shortened and printable.
std::string quoted(std::string_view text);

}  // namespace krylith::io
