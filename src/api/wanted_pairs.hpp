#pragma once

#include "core/errors.hpp"
#include "strategy/eigen_request.hpp"

namespace krylith {

/// The caller's word for the eigenvalues that are wanted.
struct WantedPairs {
    /// `label` names the word in a refusal. The lowest modes of a pencil that is not `hermitian` are the smallest.
    WantedPairs(std::string_view given, std::string_view label, bool has_mass, bool has_shift, bool hermitian)
        : word(given) {
        const char* lowest = hermitian ? "smallest-real" : "smallest-magnitude";
        if (word == "auto") word = has_shift ? "nearest" : has_mass ? lowest : "largest-magnitude";
        const bool beside_shift = word == "nearest" || word == "above" || word == "below";
        if (has_shift && !beside_shift)
            refuse("{} is '{}', but with a shift it takes nearest, above or below", label, word);
        if (beside_shift && !has_shift) refuse("{} is '{}', which needs a shift", label, word);
        if (!has_shift) which = which_from(word, label);
        if (word == "above" || word == "below") which = word == "above" ? Which::largest_real : Which::smallest_real;
    }

    std::string word;                        ///< never "auto"
    Which which = Which::largest_magnitude;  ///< of λ or, with a shift, of 1 / (λ - σ)
};

}  // namespace krylith
