#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "comm/communicator.hpp"
#include "io/descriptor.hpp"
#include "io/results.hpp"
#include "io/slab_writer.hpp"

namespace krylith::io {

/// A file that is written under a temporary name beside it and then renamed, so that a crash leaves the earlier
/// file whole, and of two jobs the later one wins. It belongs to one rank.
class Destination {
public:
    /// Refuses a path that cannot be written, or that is one of `other_files` or a piece of one; they may be patterns.
    /// With `results`, it also refuses a file that holds other data than those. Leaves nothing on disk.
    Destination(const std::string& path, const std::vector<std::string>& other_files, std::optional<Results> results);
    Destination(const Destination&) = delete;
    Destination& operator=(const Destination&) = delete;
    /// Removes the temporary file, if there still is one.
    ~Destination();

    [[nodiscard]] const std::string& temporary() const { return temporary_; }
    /// Makes an empty temporary file under a new name, and removes those of runs that were killed. Writers must open it
    /// without creating it: should it vanish, they would otherwise go on with half a file.
    void begin();
    /// Flushes the temporary file to disk and gives it the final name. If other data have come to lie under that name
    /// meanwhile, it gives it another, and fails.
    void commit();
    /// All steps at once.
    void commit_text(std::string_view text);
    /// Removes the file of the final name, and the leftovers.
    void remove() const;

private:
    void clear_leftovers() const;
    void discard();
    void unlock();

    std::string name_;
    std::string target_;  ///< behind any symbolic links, which stay
    std::string temporary_;
    std::optional<Results> results_;
    std::filesystem::file_time_type made_;  ///< by the file server's clock
    std::optional<Descriptor> lock_;        ///< tells other jobs that the temporary file is no leftover
};

/// A Destination that rank 0 holds, and whose temporary file every rank writes. `begin`, `commit` and `remove` are
/// collective.
class SharedDestination {
public:
    SharedDestination(const Communicator& ranks, std::string path, const std::vector<std::string>& other_files,
                      const std::optional<Results>& results);

    void begin();
    /// Both from `begin` until `commit`.
    [[nodiscard]] const std::string& temporary() const { return temporary_; }
    [[nodiscard]] SlabWriter& slabs() { return *slabs_; }
    void commit();
    void remove() const;

private:
    const Communicator& ranks_;
    std::string name_;
    std::unique_ptr<Destination> held_;  ///< on rank 0
    std::string temporary_;
    std::optional<SlabWriter> slabs_;
};

/// Opens a temporary file to write it. `name` is for the message if that fails.
Descriptor open_temporary(const std::string& path, const std::string& name);

void write_text(const Descriptor& file, std::string_view text, const std::string& name);

}  // namespace krylith::io
