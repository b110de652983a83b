// MUMPS (Amestoy, Duff, L'Excellent and Koster, 2001): multifrontal, with threshold pivoting, on the hosts. It gets the
// matrix whole on one rank, since it matches no other.
#include <array>
#include <mutex>
#include <set>

#include "core/errors.hpp"
#include "device/cpu/blas_threads.hpp"
#include "precond/direct/factor_limits.hpp"
#include "precond/interruption.hpp"

#if KRYLITH_WITH_MUMPS
#include <cmumps_c.h>
#include <dmumps_c.h>
#include <smumps_c.h>
#include <zmumps_c.h>
#endif

namespace krylith {

#if KRYLITH_WITH_MUMPS
namespace {

enum Job { start_job = -1, end_job = -2, analysis_job = 1, factorisation_job = 2, solve_job = 3 };

// Places in ICNTL, CNTL and INFOG, and errors, as the manual numbers them.
constexpr int matching_control = 6;
constexpr int ordering_control = 7;
constexpr int scaling_control = 8;
constexpr int transpose_control = 9;
constexpr int symmetric_ordering_control = 12;
constexpr int sequential_root_control = 13;
constexpr int spare_percent_control = 14;
constexpr int block_control = 15;
constexpr int null_pivot_control = 24;
constexpr int negative_pivot_count = 12;
constexpr int null_pivot_count = 28;
constexpr int structurally_singular = -6;
constexpr int zero_pivot = -10;
constexpr int not_definite = -40;

bool lacks_work_space(int error) { return error == -8 || error == -9 || error == -17 || error == -20; }
bool lacks_memory(int error) { return error == -5 || error == -7 || error == -13; }

void call_mumps(SMUMPS_STRUC_C& id) { smumps_c(&id); }
void call_mumps(DMUMPS_STRUC_C& id) { dmumps_c(&id); }
void call_mumps(CMUMPS_STRUC_C& id) { cmumps_c(&id); }
void call_mumps(ZMUMPS_STRUC_C& id) { zmumps_c(&id); }

/// The largest size of square blocks that the entries, which are sorted by rows and count from 1, fill to a good part.
/// It looks at a sample.
int rows_of_a_node(MUMPS_INT order, const std::vector<MUMPS_INT>& rows, const std::vector<MUMPS_INT>& columns) {
    constexpr MUMPS_INT samples = 256;
    constexpr double least_filling = 0.75;
    for (const int size : {6, 4, 3, 2}) {
        double entries = 0;
        double room = 0;
        for (MUMPS_INT node = 0; order % size == 0 && node < order / size; node += order / size / samples + 1) {
            std::set<MUMPS_INT> neighbours;
            const auto end = std::ranges::upper_bound(rows, (node + 1) * size) - rows.begin();
            for (auto k = std::ranges::upper_bound(rows, node * size) - rows.begin(); k < end; ++k) {
                if ((columns[k] - 1) / size == node) continue;
                neighbours.insert((columns[k] - 1) / size);
                ++entries;
            }
            room += static_cast<double>(neighbours.size()) * size * size;
        }
        if (entries > least_filling * room) return size;
    }
    return 1;
}

/// Its instances share variables.
std::mutex& mumps_guard() {
    static std::mutex guard;
    return guard;
}

/// A program may bring a MUMPS of its own, as PETSc does, which then answers our calls too. Another version has another
/// structure, of which only the first members are sure.
bool is_our_version() {
    struct {
        DMUMPS_STRUC_C id;
        std::array<char, sizeof(DMUMPS_STRUC_C)> room;
    } probe{};
    const std::lock_guard lock(mumps_guard());
    probe.id.comm_fortran = MPI_Comm_c2f(MPI_COMM_SELF);
    probe.id.par = 1;
    probe.id.job = start_job;
    dmumps_c(&probe.id);
    // Releases that differ only in their last number have the same structure.
    const std::string_view ours = MUMPS_VERSION;
    const bool is_ours =
        std::string_view(probe.id.version_number, ours.size()).starts_with(ours.substr(0, ours.rfind('.') + 1));
    std::fill_n(probe.id.icntl, 4, 0);
    probe.id.job = end_job;
    dmumps_c(&probe.id);
    return is_ours;
}

/// All that a job touches, so that one may be left running.
template <Scalar S>
struct MumpsInstance {
    using State = std::conditional_t<is_complex<S>, std::conditional_t<is_single<S>, CMUMPS_STRUC_C, ZMUMPS_STRUC_C>,
                                     std::conditional_t<is_single<S>, SMUMPS_STRUC_C, DMUMPS_STRUC_C>>;

    MumpsInstance(Communicator ranks, int thread_count, int symmetry) : team(std::move(ranks)), threads(thread_count) {
        id.comm_fortran = MPI_Comm_c2f(team.handle());
        id.par = 1;
        id.sym = symmetry;
        run(start_job);
        std::fill_n(id.icntl, 4, 0);  // it prints nothing
    }
    MumpsInstance(const MumpsInstance&) = delete;
    MumpsInstance& operator=(const MumpsInstance&) = delete;

    // The last job only frees memory, but first agrees on errors, and so has to be given this rank alone.
    ~MumpsInstance() {
        int finished = 0;
        MPI_Finalized(&finished);
        if (finished != 0) return;
        id.comm_fortran = MPI_Comm_c2f(MPI_COMM_SELF);
        run(end_job);
    }

    MUMPS_INT& control(int place) { return id.icntl[place - 1]; }
    [[nodiscard]] int error() const { return std::min(id.infog[0], 0); }

    void run(Job job) {
        const std::lock_guard lock(mumps_guard());
        id.job = job;
        id.a = reinterpret_cast<decltype(id.a)>(values.data());
        id.rhs = reinterpret_cast<decltype(id.rhs)>(sides.data());
        call_mumps(id);
    }

    Communicator team;
    int threads;
    State id{};
    std::vector<MUMPS_INT> rows;
    std::vector<MUMPS_INT> columns;
    std::vector<MUMPS_INT> places;  ///< of each row in the order of elimination
    std::vector<S> values;
    std::vector<S> sides;
};

template <Scalar S>
class MumpsFactors final : public Factors<Wide<S>> {
    using T = Wide<S>;

public:
    MumpsFactors(const Context& context, const LocalCsr<T>& a, const FactorSpec& spec, const Dissection& order)
        : ranks_(context.ranks()), device_(context.device()), keeps_half_(spec.keeps_half()) {
        const Index rows = spec.of_matrix(ranks_, a.rows());
        Communicator team(spec.together ? ranks_.handle() : MPI_COMM_SELF);
        ranks_.agree([&] { const cpu::BlasThreads room(device_.threads()); });
        if (rows > 0) {
            const int symmetry = spec.form == FactorSpec::Form::cholesky ? 1 : keeps_half_ ? 2 : 0;
            mumps_ = std::make_shared<MumpsInstance<S>>(std::move(team), device_.threads(), symmetry);
            mumps_->id.n = static_cast<MUMPS_INT>(rows);
            mumps_->control(spare_percent_control) = 30;
            if (keeps_half_) {  // for a saddle point it would order by minimum fill, which takes up to thrice as long
                mumps_->control(matching_control) = 0;
                mumps_->control(symmetric_ordering_control) = 1;
            }
            if (spec.counted) mumps_->control(sequential_root_control) = 1;           // ScaLAPACK counts no pivots
            if (spec.counted && symmetry == 1) mumps_->control(scaling_control) = 0;  // it has no pivots to choose
            if (spec.careful) mumps_->id.cntl[0] = 0.5;  // the least pivot, beside the largest in its column
        }
        ranks_.agree([&] {
            download(a);
            if (mumps_ && spec.dissected) take_order(order.order.download());
            if (spec.counted && !spec.dissected && a.rows() > 0) order_by_nodes();
        });
        run_aside([](MumpsInstance<S>& mumps) {
            mumps.run(analysis_job);
            if (mumps.error() != structurally_singular) return;
            mumps.control(matching_control) = 0;
            mumps.run(analysis_job);
        });
        require_success("analysis");
        if (!fits_on_hosts(ranks_, bytes_needed())) refuse_factors(ranks_, bytes_needed(), "host memory");
    }

    // A count that passes 32 bits is given in millions, below zero.
    [[nodiscard]] double entries() const override {
        const double count = mumps_ ? mumps_->id.infog[19] : 0;
        return count < 0 ? -1e6 * count : count;
    }
    [[nodiscard]] double multiply_adds() const override { return mumps_ ? mumps_->id.rinfog[0] / 2 : 0; }
    [[nodiscard]] bool singular() const override { return mumps_ && mumps_->id.infog[null_pivot_count - 1] > 0; }
    [[nodiscard]] bool has_negative_pivots() const override {
        return mumps_ && keeps_half_ && mumps_->id.infog[negative_pivot_count - 1] > 0;
    }
    // It has no Hermitian form for complex numbers.
    [[nodiscard]] std::optional<Index> negative_pivots() const override {
        if (is_complex<S> || !mumps_ || !keeps_half_ || mumps_->control(sequential_root_control) == 0) return {};
        return mumps_->id.infog[negative_pivot_count - 1];
    }

    bool factor(const LocalCsr<T>& a) override {
        if (std::exchange(has_factored_, true)) ranks_.agree([&] { download(a); });
        for (Remedy mine = another_try;;) {
            run_aside([mine](MumpsInstance<S>& mumps) {
                if (mine == another_analysis) mumps.run(analysis_job);
                if (mine != not_needed) mumps.run(factorisation_job);
            });
            mine = mumps_ ? mend() : not_needed;
            if (ranks_.any(mine == other_form)) return false;
            if (ranks_.all(mine == not_needed)) break;
            if (!fits_on_hosts(ranks_, bytes_needed())) refuse_factors(ranks_, bytes_needed(), "host memory");
        }
        require_success("factorisation");
        return true;
    }

    // A⁻ᴴ x = conj(A⁻ᵀ conj x)
    void solve(Block<T> x, bool adjoint) override {
        if (!mumps_) return;
        MumpsInstance<S>& mumps = *mumps_;
        std::vector<T> wide(x.rows * x.columns);
        const std::size_t bytes = wide.size() * sizeof(T);
        if (bytes > 0) device_.download(wide.data(), x.data, bytes);
        mumps.sides.resize(wide.size());
        std::ranges::transform(wide, mumps.sides.begin(),
                               [&](T entry) { return static_cast<S>(adjoint ? conjugate(entry) : entry); });
        mumps.id.nrhs = x.columns;
        mumps.id.lrhs = mumps.id.n;
        mumps.control(transpose_control) = adjoint ? 0 : 1;
        {
            const cpu::BlasThreads threads(mumps.threads);
            mumps.run(solve_job);
        }
        check("solve");
        std::ranges::transform(mumps.sides, wide.begin(),
                               [&](S entry) { return widen(adjoint ? conjugate(entry) : entry); });
        if (bytes > 0) device_.upload(x.data, wide.data(), bytes);
    }

private:
    enum Remedy { not_needed, another_try, another_analysis, other_form };

    /// As triplets that count from 1.
    void download(const LocalCsr<T>& a) {
        if (a.rows() == 0) return;
        MumpsInstance<S>& mumps = *mumps_;
        const std::vector<Index> offsets = a.offsets.download();
        const std::vector<LocalIndex> columns = a.columns.download();
        const std::vector<T> values = a.values.download();
        const Index most = keeps_half_ ? (offsets.back() + a.rows()) / 2 : offsets.back();
        for (auto* indices : {&mumps.rows, &mumps.columns}) {
            indices->clear();
            indices->reserve(most);
        }
        mumps.values.clear();
        mumps.values.reserve(most);
        for (LocalIndex i = 0; i < a.rows(); ++i) {
            for (Index k = offsets[i]; k < offsets[i + 1]; ++k) {
                if (keeps_half_ && columns[k] < i) continue;
                mumps.rows.push_back(i + 1);
                mumps.columns.push_back(columns[k] + 1);
                mumps.values.push_back(static_cast<S>(values[k]));
            }
        }
        mumps.id.nnz = std::ssize(mumps.values);
        mumps.id.irn = mumps.rows.data();
        mumps.id.jcn = mumps.columns.data();
    }

    void take_order(const std::vector<LocalIndex>& order) {
        MumpsInstance<S>& mumps = *mumps_;
        mumps.places.resize(order.size());
        for (MUMPS_INT place = 0; const LocalIndex row : order) mumps.places[row] = ++place;
        mumps.id.perm_in = mumps.places.data();
        mumps.control(ordering_control) = 1;
    }

    /// The graph of a mesh's nodes is ordered several times as fast as that of its unknowns. On one of a moderate size,
    /// PORD then finds the smallest factors.
    void order_by_nodes() {
        constexpr int pord = 4;
        constexpr MUMPS_INT least_nodes = 4000;
        constexpr MUMPS_INT most_nodes = 100'000;
        constexpr std::size_t most_entries_in_a_row = 200;
        MumpsInstance<S>& mumps = *mumps_;
        const int size = rows_of_a_node(mumps.id.n, mumps.rows, mumps.columns);
        const MUMPS_INT nodes = mumps.id.n / size;
        if (size == 1 || nodes < least_nodes) return;
        mumps.control(block_control) = -size;
        if (nodes <= most_nodes && mumps.rows.size() < most_entries_in_a_row * mumps.id.n)
            mumps.control(ordering_control) = pord;
    }

    /// After a factorisation: changes the controls for another try, if one may help.
    Remedy mend() {
        MumpsInstance<S>& mumps = *mumps_;
        if (lacks_work_space(mumps.error())) {  // pivots were delayed
            mumps.control(spare_percent_control) = 2 * mumps.control(spare_percent_control) + 100;
            spare_ *= 2;
            return another_try;
        }
        if (mumps.error() != zero_pivot && mumps.error() != not_definite) return not_needed;
        if (mumps.id.sym == 1 || is_single<S> || mumps.control(null_pivot_control) == 1) return other_form;
        mumps.control(null_pivot_control) = 1;
        mumps.control(sequential_root_control) = 1;  // ScaLAPACK finds no null pivots
        return another_analysis;
    }

    [[nodiscard]] double bytes_needed() const { return mumps_ ? 1e6 * spare_ * mumps_->id.info[14] : 0; }

    /// MUMPS calls MPI even on one rank, so only an MPI that takes calls from any thread lets it be cut short.
    template <class Work>
    void run_aside(Work work) {
        const auto job = [mumps = mumps_, work] {
            if (!mumps) return false;
            const cpu::BlasThreads threads(mumps->threads);
            work(*mumps);
            return true;
        };
        int level = MPI_THREAD_SINGLE;
        MPI_Query_thread(&level);
        ranks_.all(level == MPI_THREAD_MULTIPLE) ? void(Interruption::run_aside(ranks_, job)) : ranks_.agree(job);
    }

    void check(const char* phase) const {
        if (!mumps_ || mumps_->error() == 0) return;
        if (lacks_memory(mumps_->error())) fail("out of host memory in MUMPS's {}; use more nodes", phase);
        fail("MUMPS's {} failed with INFOG(1) = {} and INFOG(2) = {}", phase, mumps_->error(), mumps_->id.infog[1]);
    }

    void require_success(const char* phase) const {
        ranks_.agree([&] { check(phase); });
    }

    const Communicator& ranks_;
    Device& device_;
    bool keeps_half_;
    bool has_factored_ = false;
    double spare_ = 1;                         ///< the memory that it may take, over what the analysis foresaw
    std::shared_ptr<MumpsInstance<S>> mumps_;  ///< null on a rank that has no part in any matrix
};

}  // namespace
#endif

bool has_mumps() {
#if KRYLITH_WITH_MUMPS
    static const bool answers = is_our_version();
    return answers;
#else
    return false;
#endif
}

template <Scalar T>
std::unique_ptr<Factors<T>> analyse_with_mumps([[maybe_unused]] const Context& context,
                                               [[maybe_unused]] const LocalCsr<T>& a,
                                               [[maybe_unused]] const FactorSpec& spec,
                                               [[maybe_unused]] const Dissection& order) {
#if KRYLITH_WITH_MUMPS
    if (spec.single) return std::make_unique<MumpsFactors<Narrow<T>>>(context, a, spec, order);
    return std::make_unique<MumpsFactors<T>>(context, a, spec, order);
#else
    fail("this build has no MUMPS");
#endif
}

#define INSTANTIATE(T)                                                                                             \
    template std::unique_ptr<Factors<T>> analyse_with_mumps(const Context&, const LocalCsr<T>&, const FactorSpec&, \
                                                            const Dissection&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
