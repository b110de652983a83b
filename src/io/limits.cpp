#include "io/limits.hpp"

#include <algorithm>
#include <limits>

#include "core/errors.hpp"
#include "core/host_memory.hpp"

namespace krylith::io {

void require_memory(double bytes, const StoredMatrix& matrix) {
    const MemoryLimit limit = std::ranges::min(memory_limits(), {}, &MemoryLimit::bytes);
    if (bytes <= limit.bytes) return;
    fail("{} ({} x {}) needs {:.3g} GB on one rank, but there are {:.3g} GB of memory {}; use more nodes",
         matrix.location.name(), matrix.rows, matrix.columns, bytes / 1e9, limit.bytes / 1e9, limit.origin());
}

void require_room_for_rows(const Communicator& ranks, const StoredMatrix& matrix) {
    constexpr Index most = std::numeric_limits<LocalIndex>::max();
    if (matrix.rows > most * ranks.size()) {
        refuse("{} has {} rows, but a rank holds at most {}; use at least {} ranks", matrix.location.name(),
               matrix.rows, most, (matrix.rows - 1) / most + 1);
    }
    ranks.agree([&] { require_memory(static_cast<double>(matrix.rows) / ranks.size() * sizeof(Index), matrix); });
}

}  // namespace krylith::io
