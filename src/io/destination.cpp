#include "io/destination.hpp"

#include <sys/file.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <filesystem>

#include "core/errors.hpp"
#include "io/file_pattern.hpp"
#include "io/hdf5/pieces.hpp"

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
constexpr const char* lock_ending = ".lock";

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

/// Its lock file counts too.
bool is_temporary(std::string_view name, const std::string& stem) {
    if (!name.starts_with(stem) || name.find_first_not_of("0123456789abcdef", stem.size()) != stem.size() + tag_length)
        return false;
    name.remove_prefix(stem.size() + tag_length);
    if (!name.starts_with(temporary_ending)) return false;
    name.remove_prefix(temporary_ending.size());
    return name.empty() || name == lock_ending;
}

/// Whether the job that made a temporary file still runs, though it may be held up for long. The lock is on a file of
/// its own, since HDF5 may lock the one that it writes.
bool is_in_use(const std::string& temporary, fs::file_time_type::duration age) {
    const Descriptor lock(open((temporary + lock_ending).c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (lock ? flock(lock.number(), LOCK_SH | LOCK_NB) == 0 : errno == ENOENT) return false;
    return errno == EWOULDBLOCK || age < std::chrono::hours(24);  // where there are no locks, only time tells
}

void refuse_if_used(const std::string& path, const fs::path& target, const std::vector<std::string>& other_files) {
    std::error_code fault;
    const auto is_target = [&](const std::string& other) {
        return !other.empty() && (resolved(other) == target || fs::equivalent(other, path, fault));
    };
    for (const std::string& name : other_files) {
        std::vector<std::string> files = files_named(name);
        if (is_pattern(name)) files.push_back(name);  // another output may have a wildcard in its name
        for (const std::string& file : files) {
            if (is_target(file)) {
                refuse(
                    "cannot write {}: this run also uses that file as an input or as another output{}; choose another "
                    "name",
                    path, file == path ? "" : ", under the name " + file);
            }
            if (fs::exists(target, fault) && std::ranges::any_of(hdf5::pieces_of(file), is_target)) {
                refuse("cannot write {}: this run also uses that file, since {} keeps data in it; choose another name",
                       path, file);
            }
        }
    }
}

}  // namespace

Destination::Destination(const std::string& path, const std::vector<std::string>& other_files,
                         std::optional<Results> results)
    : name_(path), target_(resolved(path)), temporary_(temporary_beside(target_)), results_(std::move(results)) {
    if (path.empty()) refuse("the name of an output file is empty");
    refuse_if_used(path, target_, other_files);
    std::error_code fault;
    const fs::file_status status = fs::status(path, fault);
    if (fs::is_directory(status) || path.ends_with('/')) refuse("cannot write {}: it is a folder; name a file", path);
    if (!fs::status_known(status)) refuse("cannot write {}: {}", path, fault.message());
    if (fs::exists(status) && !fs::is_regular_file(status)) refuse("cannot write {}: it is a pipe or a device", path);
    if (fs::exists(status) && access(path.c_str(), W_OK) != 0)
        refuse("cannot write {}: {}", path, std::strerror(errno));
    if (const std::string objection = results_ ? objection_to_replacing(target_, *results_) : ""; !objection.empty())
        refuse("cannot write {}: {}; choose another name, or remove that file first", path, objection);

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

Destination::~Destination() { discard(); }

void Destination::discard() {
    unlink(temporary_.c_str());
    unlock();
}

void Destination::begin() {
    discard();
    // An NFS client remembers which file a name stood for. Under the last name, another node would write into the file
    // that has been committed since.
    temporary_ = temporary_beside(target_);
    clear_leftovers();
    constexpr int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC;
    if (lock_.emplace(open((temporary_ + lock_ending).c_str(), flags, 0666))) flock(lock_->number(), LOCK_EX | LOCK_NB);
    if (!*lock_ || !Descriptor(open(temporary_.c_str(), flags, 0666)))
        fail("cannot write {}: {}", name_, std::strerror(errno));
}

void Destination::unlock() {
    if (!lock_) return;
    lock_.reset();
    unlink((temporary_ + lock_ending).c_str());
}

// One that has changed since this object was made stays in any case, since a lock may not be seen from another node.
void Destination::clear_leftovers() const {
    const std::string stem = temporary_stem(target_);
    const fs::path folder = fs::path(target_).parent_path();
    std::error_code ignored;
    for (fs::directory_iterator file(folder, ignored); file != end(file); file.increment(ignored)) {
        const std::string name = file->path().filename();
        if (!is_temporary(name, stem)) continue;
        const fs::file_time_type changed = file->last_write_time(ignored);
        if (ignored || changed >= made_) continue;
        if (!is_in_use(folder / name.substr(0, stem.size() + tag_length + temporary_ending.size()), made_ - changed))
            unlink(file->path().c_str());
    }
}

void Destination::commit() {
    struct stat earlier {};
    if (fsync(open_temporary(temporary_, name_).number()) != 0)
        fail("cannot write {}: {}", name_, std::strerror(errno));
    const std::string objection = results_ ? objection_to_replacing(target_, *results_) : "";
    const std::string aside =
        temporary_.substr(0, temporary_.size() - temporary_ending.size()) + fs::path(name_).extension().string();
    if (stat(target_.c_str(), &earlier) == 0) chmod(temporary_.c_str(), earlier.st_mode & ACCESSPERMS);
    if (std::rename(temporary_.c_str(), (objection.empty() ? target_ : aside).c_str()) != 0)
        fail("cannot write {}: {}", name_, std::strerror(errno));
    unlock();
    if (!objection.empty())
        fail("cannot write {}: it has changed during this run, and {}; the results are in {}", name_, objection, aside);
    // Not every file system can flush a folder, and either name leads to a whole file.
    const Descriptor folder(open(fs::path(target_).parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (folder) fsync(folder.number());
}

void Destination::commit_text(std::string_view text) {
    begin();
    write_text(open_temporary(temporary_, name_), text, name_);
    commit();
}

void Destination::remove() const {
    clear_leftovers();
    if (unlink(target_.c_str()) != 0 && errno != ENOENT) fail("cannot remove {}: {}", name_, std::strerror(errno));
}

SharedDestination::SharedDestination(const Communicator& ranks, std::string path,
                                     const std::vector<std::string>& other_files, const std::optional<Results>& results)
    : ranks_(ranks), name_(std::move(path)) {
    ranks.agree([&] {
        if (ranks.rank() == 0) held_ = std::make_unique<Destination>(name_, other_files, results);
    });
}

void SharedDestination::begin() {
    slabs_.reset();
    ranks_.agree([&] {
        if (!held_) return;
        held_->begin();
        temporary_ = held_->temporary();
    });
    ranks_.broadcast(temporary_);
    slabs_.emplace(ranks_, temporary_, name_);
}

void SharedDestination::commit() {
    slabs_->close();
    ranks_.agree([&] {
        if (held_) held_->commit();
    });
}

void SharedDestination::remove() const {
    ranks_.agree([&] {
        if (held_) held_->remove();
    });
}

void write_text(const Descriptor& file, std::string_view text, const std::string& name) {
    if (!file) fail("cannot write {}: {}", name, std::strerror(errno));
    while (!text.empty()) {
        const ssize_t count = write(file.number(), text.data(), text.size());
        if (count < 0 && errno != EINTR) fail("cannot write {}: {}", name, std::strerror(errno));
        if (count > 0) text.remove_prefix(count);
    }
}

Descriptor open_temporary(const std::string& path, const std::string& name) {
    Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!file && errno == ENOENT) {
        fail("cannot write {}: {} is gone; all ranks must see its folder, and no other job may clear it", name, path);
    }
    if (!file) fail("cannot write {}: {}", name, std::strerror(errno));
    return file;
}

}  // namespace krylith::io
