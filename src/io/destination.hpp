#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "comm/communicator.hpp"

namespace krylith::io {

/// A file that is written under a temporary name beside it and then renamed, so that a crash leaves the earlier
/// file whole. It belongs to one rank.
class Destination {
public:
    /// Refuses a path that cannot be written or is one of `other_files`, which may be patterns. Leaves nothing on disk.
    Destination(const std::string& path, const std::vector<std::string>& other_files);
    Destination(const Destination&) = delete;
    Destination& operator=(const Destination&) = delete;
    /// Removes the temporary file, if there still is one.
    ~Destination();

    [[nodiscard]] const std::string& temporary() const { return temporary_; }
    /// Removes the temporary files of runs that were killed while they wrote this file. One that has changed since
    /// this object was made belongs to a live run, and stays.
    void clear_leftovers() const;
    /// Flushes the temporary file to disk and gives it the final name.
    void commit() const;
    /// Removes the file of the final name, and the leftovers.
    void remove() const;

private:
    std::string name_;
    std::string target_;  ///< behind any symbolic links, which stay
    std::string temporary_;
    std::filesystem::file_time_type made_;  ///< by the file server's clock
};

/// A Destination that rank 0 holds, and whose temporary file every rank may write. Construction, `commit` and `remove`
/// are collective.
class SharedDestination {
public:
    SharedDestination(const Communicator& ranks, const std::string& path, const std::vector<std::string>& other_files);

    [[nodiscard]] const std::string& temporary() const { return temporary_; }
    /// Does nothing on the other ranks.
    void clear_leftovers() const;
    /// Flushes only rank 0's node; another rank that has written calls `flush_to_disk` first.
    void commit() const;
    void remove() const;

private:
    const Communicator& ranks_;
    std::unique_ptr<Destination> held_;  ///< on rank 0
    std::string temporary_;
};

/// Flushes what this node has written of a file. `name` is for the message if that fails.
void flush_to_disk(const std::string& path, const std::string& name);

}  // namespace krylith::io
