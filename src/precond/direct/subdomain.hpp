#pragma once

#include "linalg/sparse/sparse_matrix.hpp"
#include "precond/direct/host_csr.hpp"

namespace krylith {

/// Brings a rank any entries of a distributed vector in host memory, its own included. All is collective.
class Fetch {
public:
    /// `wanted` are global, sorted and distinct.
    Fetch(const Communicator& ranks, const RowPartition& partition, std::vector<Index> wanted)
        : ranks_(ranks), plan_(ranks, partition, std::move(wanted)) {}

    /// The wanted entries, given this rank's own.
    template <class T>
    [[nodiscard]] HostArray<T> gather(const T* own) const {
        std::vector<T> outgoing;
        outgoing.reserve(plan_.send_rows.size());
        for (const LocalIndex row : plan_.send_rows) outgoing.push_back(own[row]);
        return ranks_.exchange(outgoing.data(), plan_.send_counts, plan_.receive_counts);
    }

    /// The other way, for entries that no two ranks want.
    template <class T>
    void scatter(const T* wanted, T* own) const {
        const HostArray<T> arrived = ranks_.exchange(wanted, plan_.receive_counts, plan_.send_counts);
        for (std::size_t k = 0; k < arrived.size(); ++k) own[plan_.send_rows[k]] = arrived[k];
    }

private:
    const Communicator& ranks_;
    HaloPlan plan_;
};

/// Some equations of a matrix in as many of its unknowns. Both are numbered in their global order.
template <class T>
struct Subdomain {
    std::vector<Index> equations;
    std::vector<Index> unknowns;
    HostCsr<T> matrix;
};

/// Collective. This rank's unknowns and some layers around them. Each unknown brings its own equation or, with
/// `matched`, the one that a matching of the whole matrix gives it, if one rank can hold that.
template <Scalar T>
Subdomain<T> overlapping_subdomain(const SparseMatrix<T>& a, bool matched);

}  // namespace krylith
