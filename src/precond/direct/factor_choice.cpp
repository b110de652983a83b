#include "precond/direct/factor_choice.hpp"

#include "core/errors.hpp"
#include "linalg/sparse/row_survey.hpp"

namespace krylith {
namespace {

using Form = FactorSpec::Form;
using Library = FactorSpec::Library;

/// A shorter factorisation gains less from more ranks than their messages cost.
constexpr double seconds_worth_sharing_on_gpus = 4;
constexpr double seconds_worth_sharing_on_hosts = 0.02;

constexpr double rows_worth_dissecting = 20'000;

/// Single precision saves a host nearly half of a factorisation, and a GPU a tenth. Refinement takes more solves for
/// it.
bool single_pays_on_hosts(const FactorWork& work) {
    constexpr double more_solves = 8;
    const FactorSeconds seconds = mumps_seconds(work, 1);
    return 0.4 * seconds.factorisation > more_solves * seconds.solve && seconds.factorisation > 1;
}

bool gpus_pay(const FactorWork& work, int ranks) {
    return !has_mumps() || cudss_seconds(work, 1).set_up() < mumps_seconds(work, ranks).set_up();
}

bool gpus_share(const FactorWork& work) { return cudss_seconds(work, 1).factorisation > seconds_worth_sharing_on_gpus; }

}  // namespace

std::vector<OptionSpec> factor_options() {
    return {{"lu.library",
             "auto",
             {"auto", "cudss", "mumps"},
             {},
             "what factors a sparse matrix; auto takes cudss on GPUs, unless the matrix is very small"},
            {"lu.ranks",
             "auto",
             {"auto", "first", "all"},
             {},
             "which ranks factor it; auto takes all if that pays, or if memory is short"}};
}

bool takes_cudss(const Context& context, const FactorWork& work, int sharers) {
    return gpus_pay(work, sharers) && has_cudss(context);
}

FactorSeconds likely_seconds(const FactorWork& work, int ranks, bool with_cudss) {
    return with_cudss && gpus_pay(work, ranks) ? cudss_seconds(work, gpus_share(work) ? ranks : 1)
                                               : mumps_seconds(work, ranks);
}

template <Scalar T>
FactorTraits factor_traits(const PreconditionerInput<T>& input) {
    const SparseMatrix<T>& a = input.sparse();
    const Structure structure = analyse(*input.a);
    const Index rows = a.range().global;
    const auto nonzeros = static_cast<double>(a.context().ranks().sum(a.cost().entries));
    // A second derivative across so many cells has a condition of up to 10⁷.
    constexpr double longest_span = 3000;
    const RowSurvey survey = survey_rows(a);
    return {{static_cast<double>(rows), nonzeros, estimate_fill(a), structure.symmetric, is_complex<T>},
            structure,
            input.singular,
            !input.singular && survey.weak == 0 && 2 * survey.heavy < rows && survey.contrast == 1 &&
                survey.span < longest_span};
}

FactorChoice choose_factors(const Context& context, const SolverSpec& spec, const FactorTraits& traits, bool shared) {
    const FactorWork& work = traits.work;
    const Structure& structure = traits.structure;
    const Communicator& ranks = context.ranks();
    const int sharers = shared ? ranks.size() : 1;
    const std::optional<std::string> named = spec.word("lu.library");
    const bool with_cudss = named ? named == "cudss" && has_cudss(context) : takes_cudss(context, work, sharers);
    if (named == "cudss" && !with_cudss)
        refuse("--lu.library is cudss, but not every rank has a GPU and finds cuDSS 1; krylith doctor says why");
    if (!with_cudss && !has_mumps()) {
        refuse(
            "a sparse factorisation needs MUMPS, which this build lacks, or cuDSS on GPUs; install "
            "libmumps-ptscotch-dev and build again, or build with the program's own MUMPS if it links another");
    }

    const std::optional<std::string> precision = spec.word("precision");
    FactorChoice choice{.in_order = {}, .may_narrow = precision != "double"};
    const bool single = precision ? precision == "mixed" : !with_cudss && traits.mild && single_pays_on_hosts(work);
    const bool definite = !traits.singular && structure.may_be_definite && structure.positive_diagonals > 0;
    const auto add = [&](Library library, Form indefinite, bool sharing_pays, bool dissected) {
        const bool together = sharers > 1 && (spec.word("lu.ranks") ? spec.word("lu.ranks") == "all" : sharing_pays);
        const Form best = definite && indefinite != Form::general ? Form::cholesky : indefinite;
        if (choice.in_order.empty() && single) choice.in_order.push_back({library, best, together, dissected, true});
        choice.in_order.push_back({library, best, together, dissected});
        if (best != indefinite) choice.in_order.push_back({library, indefinite, together, dissected});
        choice.in_order.push_back({library, Form::general, together, false, false, true});
    };
    if (with_cudss) {
        const bool crowded = ranks.any(3 * work.bytes() > static_cast<double>(context.device().free_bytes()));
        const Form form = structure.symmetric ? Form::symmetric : structure.hermitian ? Form::hermitian : Form::general;
        const bool several_gpus = context.ranks_on_gpu() < ranks.size();
        add(Library::cudss, form, several_gpus && (crowded || gpus_share(work)), true);
    }
    if (has_mumps() && named != "cudss") {
        // Our ordering is fast only on a GPU, and rules out the matching that LU needs for a zero diagonal.
        const bool dissects = !context.device().works_in_host_memory() && work.rows >= rows_worth_dissecting &&
                              structure.zero_diagonals == 0;
        add(Library::mumps, structure.symmetric ? Form::symmetric : Form::general,
            mumps_seconds(work, 1).factorisation > seconds_worth_sharing_on_hosts, dissects);
    }
    return choice;
}

#define INSTANTIATE(T) template FactorTraits factor_traits(const PreconditionerInput<T>&);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
