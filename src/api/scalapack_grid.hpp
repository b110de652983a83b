#pragma once

#include <functional>
#include <optional>
#include <string>

#include "comm/matrix_transfer.hpp"
#include "device/interop.hpp"
#include "linalg/dense/host_gemm.hpp"
#include "linalg/dense/lapack_lu.hpp"

namespace krylith {

/// ScaLAPACK's products and solves, for the host arrays of one process grid. Such programs have a rank on every core,
/// so one rank for each GPU works: it gets its share from the others, which sleep meanwhile.
///
/// All is collective. An error that all ranks throw has changed no operand, so that the caller can still turn to
/// ScaLAPACK. After any other, the job has to end.
class ScalapackGrid {
public:
    struct Settings {
        bool on_cpu = false;
        std::size_t memory_limit = HostGemm::no_limit;
        std::optional<int> working_ranks;  ///< these may share GPUs
    };

    /// The ranks are those of the grid, row by row. Throws unless all have a GPU, or are to work on the CPU.
    ScalapackGrid(Communicator ranks, const Settings& settings);
    ScalapackGrid(const ScalapackGrid&) = delete;
    ScalapackGrid& operator=(const ScalapackGrid&) = delete;
    ~ScalapackGrid();

    [[nodiscard]] const Communicator& ranks() const { return ranks_; }
    /// On rank 0: the devices that work.
    [[nodiscard]] const std::string& description() const { return description_; }

    /// Returns why this rank's CPU has done a part of the work, or nothing.
    template <Scalar T>
    std::string multiply(const GemmShape& shape, T alpha, const DealtMatrix& a, const DealtMatrix& b, T beta,
                         const DealtMatrix& c);

    /// As LapackLu::solve. B may have no columns.
    template <Scalar T>
    std::vector<LocalIndex> solve(const DealtMatrix& a, const DealtMatrix& b);

private:
    struct Worker;
    template <class T>
    class Copies;

    /// Tells whether it could be done where the operands lie.
    template <Scalar T>
    bool multiply_in_place(const GemmShape& shape, T alpha, const DealtMatrix& a, const DealtMatrix& b, T beta,
                           const DealtMatrix& c);

    /// Runs `work` on the working ranks, and passes an error that they share on to the others.
    void on_workers(const std::function<void()>& work);
    /// The same for work on copies, of which even a lone rank's failure leaves the caller's arrays whole.
    void on_copies(const std::function<void()>& work);
    /// Runs a call with a working rank's GPU current, and then leaves the GPU's memory to others.
    void with_gpu(const std::function<void()>& call);

    Communicator ranks_;
    std::vector<int> workers_;
    std::optional<GpuScope> closing_;
    std::unique_ptr<Worker> worker_;          ///< null on the ranks that do not work
    std::optional<MatrixTransfer> transfer_;  ///< made when it is first needed
    int workers_on_node_ = 0;
    Index block_ = 0;  ///< the longest that suits a product
    std::string description_;
};

}  // namespace krylith
