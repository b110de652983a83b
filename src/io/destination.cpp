#include "io/destination.hpp"

#include <chrono>
#include <cstdio>
#include <filesystem>

#include "core/errors.hpp"
#include "io/descriptor.hpp"
#include "io/file_pattern.hpp"
#include "io/hdf5/file.hpp"

namespace krylith::io {
namespace {

namespace fs = std::filesystem;

/// The absolute path with all links followed, also one to a file that does not exist yet.
fs::path resolved(const std::string& name) {
    constexpr int most_links = 40;
    std::error_code fault;
    fs::path path = fs::absolute(name, fault);
    for (int link = 0; link < most_links && fs::is_symlink(path, fault); ++link) {
        path = path.parent_path() / fs::read_symlink(path, fault);
    }
    const fs::path canonical = fs::weakly_canonical(path, fault);
    return fault ? path : canonical;
}

constexpr std::size_t tag_length = 8;
constexpr std::string_view temporary_ending = ".partial";

std::string temporary_stem(const fs::path& target) {
    constexpr std::size_t longest = 200;
    return target.filename().string().substr(0, longest) + ".";
}

/// The time tells apart jobs on different hosts that have the same process number.
std::string temporary_beside(const fs::path& target) {
    const auto now = std::chrono::system_clock::now().time_since_epoch().count();
    const auto tag = static_cast<std::uint32_t>(scramble(scramble(now) + getpid()));
    return target.parent_path() / fmt::format("{}{:0{}x}{}", temporary_stem(target), tag, tag_length, temporary_ending);
}

/// Open MPI's lock files, which it names after the file that it writes, count too.
bool is_temporary(std::string_view name, const std::string& stem) {
    if (!name.starts_with(stem) || name.find_first_not_of("0123456789abcdef", stem.size()) != stem.size() + tag_length)
        return false;
    name.remove_prefix(stem.size() + tag_length);
    if (!name.starts_with(temporary_ending)) return false;
    name.remove_prefix(temporary_ending.size());
    return name.empty() || name.starts_with(".locktest.") || name.ends_with(".lock");
}

}  // namespace

Destination::Destination(const std::string& path, const std::vector<std::string>& other_files)
    : name_(path), target_(resolved(path)), temporary_(temporary_beside(target_)) {
    if (path.empty()) refuse("the name of an output file is empty");
    std::error_code fault;
    std::vector<std::string> others;
    for (const std::string& name : other_files) {
        const std::vector<std::string> files = is_pattern(name) ? files_named(name) : hdf5::linked_files(name);
        others.insert(others.end(), files.begin(), files.end());
        others.push_back(name);  // another output may have a wildcard in its name
    }
    for (const std::string& other : others) {
        if (!other.empty() && (resolved(other) == target_ || fs::equivalent(other, path, fault))) {
            refuse(
                "cannot write {}: this run also uses that file as an input or as another output{}; choose another name",
                path, other == path ? "" : ", under the name " + other);
        }
    }
    const fs::file_status status = fs::status(path, fault);
    if (fs::is_directory(status) || path.ends_with('/')) refuse("cannot write {}: it is a folder; name a file", path);
    if (!fs::status_known(status)) refuse("cannot write {}: {}", path, fault.message());
    if (fs::exists(status) && !fs::is_regular_file(status)) refuse("cannot write {}: it is a pipe or a device", path);
    if (fs::exists(status) && access(path.c_str(), W_OK) != 0)
        refuse("cannot write {}: {}", path, std::strerror(errno));

    const Descriptor probe(open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (!probe) {
        if (errno == ENOSPC || errno == EDQUOT) fail("cannot write {}: {}", path, std::strerror(errno));
        const std::string cause = std::strerror(errno);
        const fs::path folder = fs::path(target_).parent_path();
        if (!fs::exists(folder, fault)) refuse("cannot write {}: there is no folder {}", path, folder.string());
        refuse("cannot write {}: {}", path, cause);
    }
    made_ = fs::last_write_time(temporary_, fault);
    unlink(temporary_.c_str());
}

Destination::~Destination() { unlink(temporary_.c_str()); }

void Destination::clear_leftovers() const {
    const std::string stem = temporary_stem(target_);
    std::error_code ignored;
    for (fs::directory_iterator file(fs::path(target_).parent_path(), ignored); file != end(file);
         file.increment(ignored)) {
        if (is_temporary(file->path().filename().string(), stem) && file->last_write_time(ignored) < made_)
            unlink(file->path().c_str());
    }
}

void Destination::commit() const {
    struct stat earlier {};
    flush_to_disk(temporary_, name_);
    if (stat(target_.c_str(), &earlier) == 0) chmod(temporary_.c_str(), earlier.st_mode & ACCESSPERMS);
    if (std::rename(temporary_.c_str(), target_.c_str()) != 0) fail("cannot write {}: {}", name_, std::strerror(errno));
    // Not every file system can flush a folder, and either name leads to a whole file.
    const Descriptor folder(open(fs::path(target_).parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (folder) fsync(folder.number());
}

void Destination::remove() const {
    clear_leftovers();
    if (unlink(target_.c_str()) != 0 && errno != ENOENT) fail("cannot remove {}: {}", name_, std::strerror(errno));
}

SharedDestination::SharedDestination(const Communicator& ranks, const std::string& path,
                                     const std::vector<std::string>& other_files)
    : ranks_(ranks) {
    ranks.agree([&] {
        if (ranks.rank() != 0) return;
        held_ = std::make_unique<Destination>(path, other_files);
        temporary_ = held_->temporary();
    });
    ranks.broadcast(temporary_);
}

void SharedDestination::clear_leftovers() const {
    if (held_) held_->clear_leftovers();
}

void SharedDestination::commit() const {
    ranks_.agree([&] {
        if (held_) held_->commit();
    });
}

void SharedDestination::remove() const {
    ranks_.agree([&] {
        if (held_) held_->remove();
    });
}

void flush_to_disk(const std::string& path, const std::string& name) {
    const Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!file || fsync(file.number()) != 0) fail("cannot write {}: {}", name, std::strerror(errno));
}

}  // namespace krylith::io
