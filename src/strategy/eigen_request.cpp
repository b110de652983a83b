#include "strategy/eigen_request.hpp"

#include <fmt/format.h>

#include "core/errors.hpp"
#include "device/interop.hpp"
#include "solve/caller_kernels.hpp"

namespace krylith {
namespace {

/// In the order of the enumeration.
constexpr std::array<std::string_view, 6> which_words{"largest-magnitude", "smallest-magnitude", "largest-real",
                                                      "smallest-real",     "largest-imaginary",  "smallest-imaginary"};

/// From the real and imaginary parts that the columns of a conjugate pair hold.
void download_joined(const System<double>& system, const Eigenpairs<double>& pairs, ComplexDouble* columns) {
    const auto& values = pairs.report.values;
    const bool apart = pairs.imaginary_parts.block().columns > 0;
    const Context& context = system.matrix().context();
    const Index rows = system.user_rows();
    Vectors<double> pair;
    Buffer<ComplexDouble> joined;
    context.ranks().agree([&] {
        pair = {context.device(), rows, 2};
        joined = {context.device(), rows};
    });
    for (int j = 0; j < std::ssize(values); ++j) {
        const double im = apart ? 1 : values[j].imag();
        if (im >= 0) system.to_user_order(pairs.vectors.column(j), pair.column(0));
        if (im > 0)
            system.to_user_order(apart ? pairs.imaginary_parts.column(j) : pairs.vectors.column(j + 1), pair.column(1));
        const double sign = im == 0 ? 0 : std::copysign(1.0, im);
        context.device().run(rows, JoinParts{pair.column(0), pair.column(1), sign, joined.data()});
        copy_out(context.device(), columns + j * rows, joined.data(), joined.bytes());
    }
}

}  // namespace

std::string_view word_of(Which which) { return which_words.at(static_cast<std::size_t>(which)); }

std::string which_choices() { return fmt::format("{}", fmt::join(which_words, ", ")); }

Which which_from(std::string_view word, std::string_view label) {
    const auto* found = std::find(which_words.begin(), which_words.end(), word);
    if (found == which_words.end()) refuse("{} is '{}', but it takes {}", label, word, which_choices());
    return static_cast<Which>(found - which_words.begin());
}

template <Scalar T>
template <Scalar V>
void Eigenpairs<T>::download(const System<T>& system, V* columns) const {
    if constexpr (std::is_same_v<T, V>) {
        for (int j = 0; j < std::ssize(report.values); ++j) {
            system.download(vectors.column(j), columns + j * system.user_rows());
        }
    } else {
        download_joined(system, *this, columns);
    }
}

template void Eigenpairs<double>::download(const System<double>&, double*) const;
#define INSTANTIATE(T) template void Eigenpairs<T>::download(const System<T>&, ComplexDouble*) const;
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith
