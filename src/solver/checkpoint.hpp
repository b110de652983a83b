#pragma once

#include "io/checkpoint_file.hpp"
#include "io/digest.hpp"
#include "solver/snapshot.hpp"

namespace krylith {

/// What tells one system from another.
struct Fingerprint {
    Index rows = 0;
    Index right_hand_sides = 0;
    bool complex = false;
    io::Digest matrix = 0;
    io::Digest b = 0;
    io::Digest null_space = 0;
};

/// Snapshots of one solve, to and from a file. All is collective.
template <class T>
class Checkpoint {
public:
    struct Found {
        std::optional<Snapshot<T>> snapshot;
        std::string note;  ///< for the user; empty if there was no checkpoint
    };

    /// `file` must outlive it.
    Checkpoint(io::CheckpointFile& file, const Fingerprint& system, Options options)
        : file_(file), system_(system), options_(std::move(options)) {}

    /// Replaces x by that of the checkpoint, if there is one, and refuses one of another system. Options that have
    /// changed the course of the solve leave no snapshot, so that x is a mere guess.
    Found load(DenseBlock<T>& x) const;
    void save(Snapshot<T> snapshot, const DenseBlock<T>& x);

private:
    io::CheckpointFile& file_;
    Fingerprint system_;
    Options options_;
};

}  // namespace krylith
