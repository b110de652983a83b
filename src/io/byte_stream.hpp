#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/types.hpp"

/// The bytes of files, whether plain, compressed or members of an archive. Nothing here is collective.
namespace krylith::io {

/// A file, or a member of one.
struct Source {
    std::string file;
    std::string name;     ///< for messages
    Index member = -1;    ///< its place in what libarchive reads of the file
    std::string path{};   ///< within an archive
    Index bytes = -1;     ///< if an archive states them
    std::string start{};  ///< of a member, so that its header can be read without unpacking those before it again
};

/// The files in a tar or a zip. Any other file, compressed or not, gives one source without a `path`.
std::vector<Source> sources_in(const std::string& file);

/// Ends the message about a file in an unknown format, in a build that lacks libarchive.
const char* note_on_archives();

class Unpacker;

class ByteStream {
public:
    explicit ByteStream(Source source);
    ByteStream(const ByteStream&) = delete;
    ByteStream& operator=(const ByteStream&) = delete;
    ~ByteStream();

    /// At least one byte, unless they have ended.
    std::size_t read_some(char* to, std::size_t room);
    /// Fewer only at the end.
    std::string read(std::size_t count);
    /// Gives the new position, which falls short only at the end. Only a plain file can go back.
    Index seek(Index byte);
    /// Goes to the end, where a checksum is compared, and gives the size.
    Index finish();
    [[nodiscard]] bool is_plain() const;

private:
    Source source_;
    std::unique_ptr<Unpacker> unpacker_;  ///< for a member, once more than its start is read
    Index position_ = 0;
};

inline Index size_of(const Source& source) { return source.bytes >= 0 ? source.bytes : ByteStream(source).finish(); }

}  // namespace krylith::io
