#include "precond/saddle/blocks.hpp"

#include "linalg/vector_kernels.hpp"
#include "precond/preconditioner.hpp"
#include "precond/saddle/block_kernels.hpp"
#include "precond/saddle/couplings.hpp"

namespace krylith::saddle {
namespace {

/// Of the values that are not zero.
struct Typical {
    double size = 1;    ///< their geometric mean
    double spread = 0;  ///< the standard deviation of their logarithms to base 2
    double sign = 1;    ///< of most
    bool one_sign = true;

    /// The power of two whose square brings them near 1.
    [[nodiscard]] double unit() const { return std::ldexp(1.0, -std::ilogb(size) / 2); }
};

template <class X>
Typical typical(const Workers& workers, const Buffer<X>& values) {
    const auto sums = workers.reduce(values.size(), SumLogarithms<X>{values.data()});
    if (sums.count == 0) return {};
    const double mean = sums.logarithms / sums.count;
    return {std::exp2(mean), std::sqrt(std::max(0.0, sums.squares / sums.count - mean * mean)),
            sums.signs < 0 ? -1.0 : 1.0, std::fabs(sums.signs) == sums.count};
}

template <class T>
void multiply_by(DistributedCsr<T>& a, double factor) {
    a.workers.device().run(a.local.values.size(), Rescale<T>{a.local.values.data(), a.local.values.data(), 0, factor});
}

template <class T>
void normalise_primal(Blocks<T>& blocks) {
    const Workers& workers = blocks.f.workers;
    const Typical diagonal = typical(workers, blocks.f.diagonal());
    blocks.primal_column = diagonal.unit();
    blocks.primal_row = diagonal.sign * diagonal.unit();
    multiply_by(blocks.f, blocks.primal_row * blocks.primal_column);
    multiply_by(blocks.g, blocks.primal_row);
    multiply_by(blocks.b, blocks.primal_column);
    const Buffer<T> scaled = blocks.f.diagonal();
    blocks.inverse_diagonal = workers.allocate<double>(scaled.size());
    workers.device().run(scaled.size(), InvertSizes<T>{scaled.data(), blocks.inverse_diagonal.data()});
}

template <class T>
void normalise_constraints(Blocks<T>& blocks) {
    const Workers& workers = blocks.f.workers;
    const RowRange rows = blocks.b.rows();
    const Buffer<T> adjoint = mirror_images(blocks.b, blocks.g);
    const Buffer<double> weights = blocks.b.exchange().extended(blocks.inverse_diagonal.data());
    const Buffer<T> own = blocks.c.diagonal();
    double* const factors = (blocks.constraint_rows = workers.allocate<double>(rows.count)).data();
    double* const diagonal = (blocks.schur_diagonal = workers.allocate<double>(rows.count)).data();
    const auto found = workers.reduce(rows.count, CompareWithAdjoint<T>{blocks.b.view(), adjoint.data(), weights.data(),
                                                                        own.data(), factors, diagonal});
    if (5 * found.unlike > static_cast<double>(rows.global)) {
        throw Unsuited(
            "--precond saddle needs constraints whose rows are like their columns, and these are not; name another "
            "preconditioner, such as lu");
    }
    // One factor for all rows keeps C symmetric, and the constants in the null space of the transpose.
    const Typical usual = typical(workers, blocks.constraint_rows);
    const bool uniform = usual.one_sign && usual.spread < (found.inexact > 0 ? 1 : 1e-4);
    blocks.adjoint = found.inexact == 0;
    blocks.stabilised = found.stabilised > 0;
    blocks.coupled_share = found.coupled_share / static_cast<double>(rows.global);
    blocks.most_fill = found.fill;
    blocks.constraint_column = typical(workers, blocks.schur_diagonal).unit();
    workers.device().run(rows.count, SettleFactors<T>{own.data(), usual.sign * usual.size, uniform,
                                                      blocks.constraint_column, factors, diagonal});
    scale_rows(blocks.b, factors);
    scale_rows(blocks.c, factors);
    multiply_by(blocks.g, blocks.constraint_column);
    multiply_by(blocks.c, blocks.constraint_column);
}

}  // namespace

template <class T>
DistributedCsr<T> in_users_units(const SparseMatrix<T>& a, const Scaling& scaling) {
    DistributedCsr<T> csr = DistributedCsr<T>::of(a);
    const Workers& workers = csr.workers;
    const Device::Phase phase(workers.device(), "units");
    if (!workers.ranks().any(scaling.rows != nullptr)) return csr;
    const Buffer<double> inverses = workers.allocate<double>(a.rows());
    workers.device().run(a.rows(), InvertFactors{scaling.rows, inverses.data()});
    scale_rows(csr, inverses.data());
    workers.device().run(a.rows(), InvertFactors{scaling.columns, inverses.data()});
    scale_columns(csr, inverses.data());
    return csr;
}

template <class T>
Blocks<T> blocks_of(DistributedCsr<T> a, const Fields& fields) {
    const Workers workers = a.workers;
    const Device::Phase phase(workers.device(), "blocks");
    Blocks<T> blocks{block_of(a, fields.primal, fields.primal), block_of(a, fields.primal, fields.constraints),
                     block_of(a, fields.constraints, fields.primal),
                     block_of(a, fields.constraints, fields.constraints)};
    a.local = {};
    normalise_primal(blocks);
    blocks.survey = survey_of(blocks.f);
    if (blocks.b.rows().global == 0) return blocks;
    normalise_constraints(blocks);
    const RowRange rows = blocks.g.rows();
    const Buffer<double> schur = blocks.g.exchange().extended(blocks.schur_diagonal.data());
    constexpr double faint = 0.02;  // of the mean share; it takes cells some ten times as long as high
    const double mean =
        blocks.coupled_share * static_cast<double>(blocks.b.rows().global) / static_cast<double>(rows.global);
    const auto found = workers.reduce(
        rows.count, SurveyGradient<T>{blocks.g.view(), blocks.inverse_diagonal.data(), schur.data(), faint * mean});
    blocks.survey.stretched = found.faint / static_cast<double>(rows.global);
    blocks.survey.touching = found.touching / static_cast<double>(rows.global);
    blocks.survey.gradient = found.balanced / static_cast<double>(rows.global);
    return blocks;
}

template <class T>
PrimalSurvey survey_of(const DistributedCsr<T>& f) {
    const Workers& workers = f.workers;
    const RowRange rows = f.rows();
    const Buffer<T> diagonal = f.diagonal();
    Buffer<ProbePair> probes = workers.allocate<ProbePair>(rows.count);
    workers.device().run(rows.count, FillProbes<T>{diagonal.data(), rows.first, probes.data()});
    probes = f.exchange().extended(probes.data());
    const auto found = workers.reduce(rows.count, SurveyRows<T>{f.view(), probes.data()});
    if (found.out_of_range > 0) {
        throw Unsuited(
            "--precond saddle needs a diagonal that spans under 50 decades within a field; name another "
            "preconditioner, such as lu");
    }
    const auto all = static_cast<double>(rows.global);
    return {std::fabs(found.asymmetry) < 1e-11 * std::sqrt(all),
            found.balanced / all,
            found.leak / all,
            0,
            0,
            0,
            found.unsound / all};
}

template <class T>
void scale_diagonal(DistributedCsr<T>& a, double factor) {
    a.workers.device().run(a.rows().count, ScaleDiagonal<T>{a.view(), factor});
}

#define INSTANTIATE(T)                                                                 \
    template DistributedCsr<T> in_users_units(const SparseMatrix<T>&, const Scaling&); \
    template Blocks<T> blocks_of(DistributedCsr<T>, const Fields&);                    \
    template PrimalSurvey survey_of(const DistributedCsr<T>&);                         \
    template void scale_diagonal(DistributedCsr<T>&, double);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith::saddle
