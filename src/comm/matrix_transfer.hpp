#pragma once

#include <map>
#include <vector>

#include "comm/communicator.hpp"
#include "comm/dealing.hpp"
#include "comm/shared_memory.hpp"
#include "device/pinning.hpp"
#include "device/stream.hpp"

namespace krylith {

/// A rectangle of a block-cyclic matrix, as PBLAS describes it, on any of a communicator's ranks.
struct DealtMatrix {
    Dealing rows;
    Dealing columns;
    std::vector<int> ranks;  ///< of the grid, row by row
    void* values = nullptr;  ///< this rank's entries of the whole matrix, column by column
    Index stride = 0;
};

/// Moves matrices between the host memory of all ranks and the devices of some, the workers, in any two layouts.
///
/// A worker's share passes window by window through two pinned buffers. The ranks of its node map those, and all copy
/// their own entries at once while the device copies the window before. Other ranks send messages.
class MatrixTransfer {
public:
    enum class Direction { to_workers, from_workers };

    struct Settings {
        Index window_bytes = Index{16} << 20U;
        bool shares_memory = true;
    };

    /// Collective. `device` is null unless this rank is a worker.
    MatrixTransfer(const Communicator& ranks, const Device* device, Settings settings);

    /// Collective. Waits. The entries of `given` need not be aligned. `copy` is a whole matrix on the workers, of the
    /// same shape, in the memory of their `stream`'s device.
    template <Scalar T>
    void move(Direction direction, const DealtMatrix& given, const DealtMatrix& copy, Stream* stream) {
        move_entries(direction, given, copy, stream, MatrixView<T>{});
    }

private:
    class Movement;

    void move_entries(Direction direction, const DealtMatrix& given, const DealtMatrix& copy, Stream* stream,
                      AnyMatrix kind);

    const Communicator& ranks_;
    Communicator node_;
    Index window_bytes_;
    std::vector<SharedMemory> mappings_;
    HostArray<char> unshared_;
    std::map<int, char*> buffers_;  ///< those that this rank reaches, by their worker's rank
    std::vector<int> circles_;      ///< for each rank; those with the same reach each other's buffers
    Pinning pinning_;
};

}  // namespace krylith
