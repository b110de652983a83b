#include "solver/basis_study.hpp"

#include "core/errors.hpp"
#include "core/stopwatch.hpp"
#include "krylov/arnoldi.hpp"
#include "linalg/vectors.hpp"
#include "solver/candidates.hpp"

namespace krylith {
namespace {

template <class T>
double orthogonality_loss(const Context& context, Block<T> v) {
    const Buffer<T> gram(context.device(), Index{v.columns} * v.columns);
    context.device().inner_products(v, v, gram.data());
    context.collectives().sum(gram.data(), gram.size());
    const std::vector<T> entries = gram.download();
    double sum = 0;
    for (Index k = 0; k < gram.size(); ++k) sum += squared(entries[k] - T{k % (v.columns + 1) == 0 ? 1.0 : 0.0});
    return std::sqrt(sum);
}

template <class T>
double relation_error(Matrix<T>& a, Block<T> v, Block<T> h, const Vectors<T>& spare) {
    Device& device = a.context().device();
    const Buffer<T> weights(device, std::span<const T>(h.data, h.rows * h.columns));
    const Buffer<double> errors(device, h.columns);
    for (int j = 0; j < h.columns; ++j) {
        device.combine_columns(v.part(0, j + 2), weights.data() + j * h.rows, spare.part(0, 1));
        a.residual(spare.column(0), v.column(j), spare.column(1), errors.data() + j);
    }
    double error = 0;
    for (const double part : errors.download()) error += part;
    double size = 0;
    for (Index k = 0; k < weights.size(); ++k) size += squared(h.data[k]);
    error = a.context().ranks().sum(error);
    return error == 0 ? 0 : std::sqrt(error / size);
}

}  // namespace

template <Scalar T>
BasisSettings choose_basis(const System<T>& system, const Settings& settings, int size) {
    Settings fixed = settings;
    fixed.restart = size;
    fixed.mixed = false;
    Matrix<T>& a = system.matrix();
    const Workload work = workload_of(a);
    std::vector<Plan> plans = allowed_plans(fixed, MethodKind::gmres, work, a.range().global, HUGE_VAL);
    // Whoever leaves the choice to us expects orthonormal vectors.
    if (!settings.basis)
        std::erase_if(plans, [](const Plan& plan) { return plan.basis.kind == BasisKind::incomplete; });
    if (plans.size() == 1) return plans.front().basis;
    return rank_plans(plans, fixed, work, measure_rates(a, work), a.range().global, HUGE_VAL).front().plan.basis;
}

template <Scalar T>
BuiltBasis<T> build_basis(const System<T>& system, const BasisSettings& basis, const T* b, int size,
                          bool keep_vectors) {
    Matrix<T>& a = system.matrix();
    const Context& context = a.context();
    const Communicator& ranks = context.ranks();
    if (size >= a.range().global) {
        refuse("--size is {}, but a matrix of {} rows has at most {} steps", size, a.range().global,
               a.range().global - 1);
    }
    Vectors<T> spare;
    ranks.agree([&] { spare = Vectors<T>(context.device(), a.rows(), 2); });
    system.upload(b, spare.column(0));
    const double largest = largest_part(context, spare.column(0), a.rows(), "the starting vector");
    if (largest == 0) refuse("the starting vector is zero; name another with --rhs");
    scale_by_power_of_two(context.device(), spare.column(0), a.rows(), -std::ilogb(largest));

    BuiltBasis<T> built;
    BasisFindings& findings = built.findings;
    Stopwatch watch;
    Arnoldi<T> arnoldi(a, size, basis, BasisUse::as_built);
    arnoldi.start(spare.column(0));
    context.device().wait();
    findings.setup_seconds = ranks.max(watch.lap());
    const MessageCounts before = context.collectives().counts();
    arnoldi.extend(0);
    context.device().wait();
    findings.build_seconds = ranks.max(watch.lap());
    findings.messages = context.collectives().counts() - before;
    findings.notes = arnoldi.notes();

    const Block<T> v = arnoldi.vectors();
    const Block<T> h = arnoldi.hessenberg();
    findings.orthogonality_loss = orthogonality_loss(context, v);
    findings.relation_error = relation_error(a, v, h, spare);
    for (int i = 0; i <= size; ++i) {
        for (int j = 0; j < size; ++j) built.hessenberg.push_back(times_power_of_two(h(i, j), a.exponent()));
        if (i > 0 && h(i, i - 1) == T{0} && findings.notes.size() == arnoldi.notes().size()) {
            findings.notes.push_back(
                fmt::format("the Krylov space closes after {} steps; a random vector continues it", i));
        }
    }
    if (!keep_vectors) return built;
    built.vectors = {a.range().global, 0, system.user_rows(), size + 1, {}};
    ranks.agree([&] { built.vectors.values.resize(system.user_rows() * (size + 1)); });
    for (int j = 0; j <= size; ++j) system.download(v.column(j), built.vectors.values.data() + j * system.user_rows());
    return built;
}

#define INSTANTIATE(T)                                                           \
    template BasisSettings choose_basis(const System<T>&, const Settings&, int); \
    template BuiltBasis<T> build_basis(const System<T>&, const BasisSettings&, const T*, int, bool);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
