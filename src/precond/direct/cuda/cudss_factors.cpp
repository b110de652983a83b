// NVIDIA's cuDSS: supernodal, with pivots from within a supernode alone, on the GPUs.
#include <algorithm>
#include <array>
#include <bit>
#include <exception>
#include <optional>

#include "comm/nccl/cudss_layer.hpp"
#include "core/errors.hpp"
#include "device/cuda/cudss_library.hpp"
#include "device/cuda/queue.hpp"
#include "device/spare_memory.hpp"
#include "linalg/vector_kernels.hpp"
#include "precond/direct/factor_limits.hpp"
#include "precond/direct/whole_matrix_kernels.hpp"

namespace krylith {
namespace {

/// Places in cuDSS's estimates of memory.
constexpr int peak_on_device = 1;
constexpr int least_on_device = 4;
constexpr int factors_on_host = 5;

void check_cudss(int status, const char* operation) {
    if (status == cudss::STATUS_ALLOC_FAILED) fail("cuDSS ran out of memory in {}; use more GPUs", operation);
    if (status != 0) fail("cuDSS failed in {} with status {}; set CUDSS_LOG_LEVEL=1 to learn more", operation, status);
}

cudss::MemoryHandler memory_of(Device& gpu) {
    return {&gpu,
            [](void* device, void** memory, std::size_t bytes, cudaStream_t /*ours*/) {
                try {
                    *memory = static_cast<Device*>(device)->allocate(bytes);
                    return 0;
                } catch (const std::exception&) {
                    return 1;
                }
            },
            [](void* device, void* memory, std::size_t bytes, cudaStream_t /*ours*/) {
                static_cast<Device*>(device)->release(memory, bytes);
                return 0;
            },
            "krylith"};
}

using Handle = std::unique_ptr<void, std::function<void(void*)>>;

template <Scalar S>
class CudssFactors final : public Factors<Wide<S>> {
    using T = Wide<S>;
    static constexpr cudaDataType type =
        is_complex<S> ? (is_single<S> ? CUDA_C_32F : CUDA_C_64F) : (is_single<S> ? CUDA_R_32F : CUDA_R_64F);

public:
    CudssFactors(const Context& context, const LocalCsr<T>& a, const FactorSpec& spec, Dissection& order)
        : ranks_(context.ranks()), device_(context.device()), spec_(spec), rows_(spec.of_matrix(ranks_, a.rows())) {
        const Index nonzeros = spec.of_matrix(ranks_, a.values.size());
        if (spec.together) groups_.emplace(context);
        ranks_.agree([&] {
            if (spec.together) release_spare_memory(device_, 0);  // NCCL will connect more ranks, outside our pool
            if (rows_ > 0) start(a, nonzeros);
        });
        if (spec.together && spec.dissected) share(order);
        std::array<std::int64_t, 16> needs = analyse(order);
        // Ranks on one GPU all see the same memory as free.
        const int claimants = std::clamp(ranks_.sum(rows_ > 0 ? 1 : 0), 1, context.ranks_on_gpu());
        const auto room = [&] {
            const double share = static_cast<double>(device_.free_bytes()) / claimants;
            return share - std::max(share / 10, spec.together ? static_cast<double>(bytes_for_libraries) : 0);
        };
        const auto fits = [&](int place) { return ranks_.all(static_cast<double>(needs[place]) <= room()); };
        bytes_ = static_cast<double>(needs[peak_on_device]);
        if (fits(peak_on_device)) return;

        if (rows_ > 0) configure(cudss::CONFIG_HYBRID_MEMORY_MODE, 1);
        needs = analyse(order);
        if (!fits(least_on_device) || !fits_on_hosts(ranks_, static_cast<double>(needs[factors_on_host])))
            refuse_factors(ranks_, bytes_, "GPU and host memory");
        // The outer method has yet to get its vectors.
        const auto least = static_cast<double>(needs[least_on_device]);
        if (rows_ > 0)
            configure(cudss::CONFIG_HYBRID_DEVICE_MEMORY_LIMIT, static_cast<std::int64_t>((least + room()) / 2));
        on_host_ = true;
    }

    [[nodiscard]] double entries() const override { return entries_; }
    [[nodiscard]] double multiply_adds() const override { return operations_ / 2; }
    [[nodiscard]] bool kept_on_host() const override { return on_host_; }

    // The library gives the positive and the negative ones. Where ranks share the work, they need not add up.
    [[nodiscard]] std::optional<Index> negative_pivots() const override {
        const auto hermitian = is_complex<S> ? FactorSpec::Form::hermitian : FactorSpec::Form::symmetric;
        if (rows_ == 0 || !spec_.counted || spec_.form != hermitian) return {};
        std::array<LocalIndex, 2> inertia{};
        std::size_t written = 0;
        const int status =
            cudss_.DataGet(handle_.get(), data_.get(), cudss::DATA_INERTIA, inertia.data(), sizeof inertia, &written);
        if (status != 0 || Index{inertia[0]} + inertia[1] != rows_) return {};
        return inertia[1];
    }

    bool factor(const LocalCsr<T>& a) override {
        int broke_down = 0;
        bool lacks_memory = false;
        agree_on_phase([&] {
            take_values(a);
            const int status = execute(cudss::PHASE_FACTORIZATION, 1);
            lacks_memory = status == cudss::STATUS_ALLOC_FAILED;  // another process may have taken it
            if (lacks_memory) return;
            check_cudss(status, "the factorisation");
            device_.wait();
            broke_down = fetch<int>(cudss::DATA_INFO);
        });
        if (ranks_.any(lacks_memory)) refuse_factors(ranks_, bytes_, "GPU memory");
        return !ranks_.any(broke_down != 0);
    }

    void solve(Block<T> x, bool adjoint) override {
        if (rows_ == 0) return;
        // A⁻ᴴ x = conj(A⁻ᵀ conj x), of which a symmetry spares a part or all.
        const bool transposes = adjoint && spec_.form == FactorSpec::Form::general;
        const bool conjugates = transposes || (adjoint && spec_.form == FactorSpec::Form::symmetric);
        configure(cudss::CONFIG_SOLVE_MODE, transposes ? cudss::SOLVE_MODE_TRANSPOSE : cudss::SOLVE_MODE_NORMAL);
        device_.run(x.rows * x.columns, ConvertAndConjugate<T, S>{x.data, conjugates, b_.data()});
        check_cudss(execute(cudss::PHASE_SOLVE, x.columns), "a solve");
        device_.run(x.rows * x.columns, ConvertAndConjugate<S, T>{x_.data(), conjugates, x.data});
    }

private:
    template <class Create>
    static Handle own(const Create& create, Handle::deleter_type destroy) {
        void* made = nullptr;
        check_cudss(create(&made), "starting up");
        return {made, std::move(destroy)};
    }

    template <class Value>
    void configure(int setting, Value value) {
        check_cudss(cudss_.ConfigSet(config_.get(), setting, &value, sizeof value), "a setting");
    }

    void supply(int item, const void* value, std::size_t bytes) {
        check_cudss(cudss_.DataSet(handle_.get(), data_.get(), item, value, bytes), "a setting");
    }

    template <class Value>
    Value fetch(int item) const {
        Value value{};
        std::size_t written = 0;
        check_cudss(cudss_.DataGet(handle_.get(), data_.get(), item, &value, sizeof value, &written), "a query");
        return value;
    }

    [[nodiscard]] int matrix_type() const {
        using enum FactorSpec::Form;
        if (spec_.form == cholesky) return is_complex<S> ? cudss::MTYPE_HPD : cudss::MTYPE_SPD;
        if (spec_.form == general) return cudss::MTYPE_GENERAL;
        return spec_.form == hermitian ? cudss::MTYPE_HERMITIAN : cudss::MTYPE_SYMMETRIC;
    }

    /// A rank that only helps gives the sizes, and no arrays.
    void start(const LocalCsr<T>& a, Index nonzeros) {
        handle_ = own(cudss_.Create, cudss_.Destroy);
        config_ = own(cudss_.ConfigCreate, cudss_.ConfigDestroy);
        const cudss::MemoryHandler memory = memory_of(device_);
        check_cudss(cudss_.SetStream(handle_.get(), device_.queue()->stream()), "starting up");
        check_cudss(cudss_.SetDeviceMemHandler(handle_.get(), &memory), "starting up");
        if (groups_)
            check_cudss(cudss_.SetCommLayer(handle_.get(), cudss::Groups::layer_file().c_str()), "starting up");
        if (device_.threads() > 1 && cudss_.SetThreadingLayer(handle_.get(), cudss_.threading_layer.c_str()) == 0)
            configure(cudss::CONFIG_HOST_NTHREADS, device_.threads());
        configure(cudss::CONFIG_MATCHING_ALG,
                  spec_.careful ? cudss::MATCHING_ALG_MAX_DIAG_PRODUCT : cudss::MATCHING_ALG_NONE);

        const bool holds = a.rows() > 0;
        if (holds) {
            values_ = Buffer<S>(device_, nonzeros);
            b_ = Buffer<S>::zeros(device_, rows_ * max_batch);
            x_ = Buffer<S>::zeros(device_, rows_ * max_batch);
            take_values(a);
        }
        const auto describe = [&](void** made) {
            return cudss_.MatrixCreateCsr(
                made, rows_, rows_, nonzeros, holds ? a.offsets.data() : nullptr, nullptr,
                holds ? a.columns.data() : nullptr, values_.data(), CUDA_R_64I, CUDA_R_32I, type, matrix_type(),
                spec_.keeps_half() ? cudss::MVIEW_UPPER : cudss::MVIEW_FULL, cudss::BASE_ZERO);
        };
        matrix_ = own(describe, cudss_.MatrixDestroy);
    }

    /// Every rank has to know the order.
    void share(Dissection& order) const {
        std::string bytes;
        ranks_.agree([&] {
            if (ranks_.rank() > 0) return;
            std::vector<LocalIndex> both = order.order.download();
            both.insert(both.end(), order.tree.begin(), order.tree.end());
            bytes.assign(reinterpret_cast<const char*>(both.data()), both.size() * sizeof(LocalIndex));
        });
        ranks_.broadcast(bytes);
        ranks_.agree([&] {
            const std::span both(reinterpret_cast<const LocalIndex*>(bytes.data()), bytes.size() / sizeof(LocalIndex));
            order = {{device_, both.first(rows_)}, {both.begin() + rows_, both.end()}};
        });
    }

    /// Gives the estimates of memory.
    std::array<std::int64_t, 16> analyse(const Dissection& order) {
        ranks_.agree([&] {
            if (rows_ == 0) return;
            data_.reset();
            data_ = own([&](void** made) { return cudss_.DataCreate(handle_.get(), made); },
                        [this](void* data) { cudss_.DataDestroy(handle_.get(), data); });
            if (groups_) supply(cudss::DATA_COMM_DEVICE, groups_->everyone(), sizeof(void*));
            if (groups_) supply(cudss::DATA_COMM_HOST, groups_->everyone(), sizeof(void*));
            if (!spec_.dissected) return;
            configure(cudss::CONFIG_ND_NLEVELS, static_cast<int>(std::bit_width(order.tree.size())));
            supply(cudss::DATA_USER_PERM, order.order.data(), order.order.bytes());
            supply(cudss::DATA_USER_ND_PARTITION_TREE, order.tree.data(), order.tree.size() * sizeof(LocalIndex));
        });
        std::array<std::int64_t, 16> needs{};
        agree_on_phase([&] {
            const Device::Phase phase(device_, "symbolic");
            check_cudss(execute(cudss::PHASE_ANALYSIS, 1), "the analysis");
            needs = fetch<decltype(needs)>(cudss::DATA_MEMORY_ESTIMATES);
            entries_ = static_cast<double>(fetch<std::int64_t>(cudss::DATA_LU_NNZ));
            operations_ = static_cast<double>(fetch<std::int64_t>(cudss::DATA_FLOPS));
        });
        return needs;
    }

    // Without a matching it would divide by a saddle point's zero diagonal. What is put there must be large enough to
    // bound the growth, and small enough for refinement to take it out again.
    void take_values(const LocalCsr<T>& a) {
        device_.run(values_.size(), Convert<T, S>{a.values.data(), values_.data()});
        if (spec_.careful || spec_.form == FactorSpec::Form::cholesky) return;
        device_.run(a.rows(), Regularise<S>{a.view(), is_single<S> ? 1e-4 : 1e-9, values_.data()});
    }

    [[nodiscard]] int execute(int phase, int columns) {
        const auto describe = [&](S* values) {
            return own(
                [&](void** made) {
                    return cudss_.MatrixCreateDn(made, rows_, columns, rows_, values, type, cudss::LAYOUT_COL_MAJOR);
                },
                cudss_.MatrixDestroy);
        };
        const Handle x = describe(x_.data());
        const Handle b = describe(b_.data());
        return cudss_.Execute(handle_.get(), phase, config_.get(), data_.get(), matrix_.get(), x.get(), b.get());
    }

    /// Collective, for a phase in which the ranks may send messages. One whose message has failed throws alone, since
    /// the others may wait for that message for ever.
    template <class Work>
    void agree_on_phase(const Work& work) {
        std::exception_ptr fault;
        try {
            if (rows_ > 0) work();
        } catch (const std::exception&) {
            fault = std::current_exception();
        }
        if (groups_) groups_->connection().poll();
        ranks_.agree([&] {
            if (fault) std::rethrow_exception(fault);
        });
    }

    const cudss::Library& cudss_ = cudss::library();
    const Communicator& ranks_;
    Device& device_;
    FactorSpec spec_;
    Index rows_;  ///< 0 on a rank that has no part in any matrix
    double entries_ = 0;
    double operations_ = 0;
    double bytes_ = 0;  ///< on this GPU, if it holds its whole share
    bool on_host_ = false;
    std::optional<cudss::Groups> groups_;
    Buffer<S> values_;
    Buffer<S> b_;
    Buffer<S> x_;
    Handle handle_;
    Handle config_;
    Handle matrix_;
    Handle data_;
};

}  // namespace

bool has_cudss(const Context& context) {
    return context.ranks().all(!context.device().works_in_host_memory() && cudss::library().found);
}

template <Scalar T>
std::unique_ptr<Factors<T>> analyse_with_cudss(const Context& context, const LocalCsr<T>& a, const FactorSpec& spec,
                                               Dissection& order) {
    if (spec.single) return std::make_unique<CudssFactors<Narrow<T>>>(context, a, spec, order);
    return std::make_unique<CudssFactors<T>>(context, a, spec, order);
}

#define INSTANTIATE(T)                                                                                             \
    template std::unique_ptr<Factors<T>> analyse_with_cudss(const Context&, const LocalCsr<T>&, const FactorSpec&, \
                                                            Dissection&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
