#include <cstdio>
#include <string_view>

#include "core/errors.hpp"
#include "io/descriptor.hpp"
#include "io/output.hpp"

namespace krylith::io {
namespace {

/// The descriptor of standard output or standard error if `path` is the same file, even a regular one; else -1.
int standard_stream(const std::string& path) {
    struct stat file {};
    struct stat stream {};
    if (stat(path.c_str(), &file) != 0) return -1;
    for (const int descriptor : {STDOUT_FILENO, STDERR_FILENO}) {
        if (fstat(descriptor, &stream) == 0 && stream.st_dev == file.st_dev && stream.st_ino == file.st_ino)
            return descriptor;
    }
    return -1;
}

bool is_other_stream(const std::string& path) {
    struct stat file {};
    return stat(path.c_str(), &file) == 0 && !S_ISDIR(file.st_mode) &&
           (!S_ISREG(file.st_mode) || path.starts_with("/dev/fd/"));
}

}  // namespace

TextOutput::TextOutput(const Communicator& ranks, std::string path, const std::vector<std::string>& input_files)
    : ranks_(ranks), path_(std::move(path)) {
    ranks.agree([&] {
        if (ranks.rank() != 0 || standard_stream(path_) >= 0) return;
        if (!is_other_stream(path_)) {
            destination_ = std::make_unique<Destination>(path_, input_files, Results{});
            const FileFormat named = format_named(path_);
            if (named == FileFormat::hdf5 || named == FileFormat::matrix_market || named == FileFormat::numpy ||
                path_.ends_with(".gz"))
                refuse("cannot write {}: this output is plain text, which that ending belies; choose another", path_);
        } else if (access(path_.c_str(), W_OK) != 0) {
            refuse("cannot write {}: {}", path_, std::strerror(errno));
        }
    });
}

void TextOutput::commit(const std::string& text) {
    ranks_.agree([&] {
        if (ranks_.rank() != 0) return;
        if (destination_) return destination_->commit_text(text);
        std::fflush(nullptr);
        const int stream = standard_stream(path_);
        write_text(Descriptor(stream >= 0 ? dup(stream) : open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC)), text,
                   path_);
    });
}

}  // namespace krylith::io
