#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "core/errors.hpp"

/// Which object of a file the user means, for every format that has several.
namespace krylith::io {

/// An object that looks like a matrix or a vector.
struct Candidate {
    std::string path;
    bool is_matrix;
};

inline std::string joined_paths(const std::vector<Candidate>& candidates) {
    constexpr std::size_t most = 20;
    std::string list;
    for (std::size_t k = 0; k < std::min(candidates.size(), most); ++k)
        list += (k > 0 ? ", " : "") + candidates[k].path;
    return candidates.size() > most ? fmt::format("{} and {} more", list, candidates.size() - most) : list;
}

/// The only matrix, or else the only vector.
inline std::string only_matrix(const std::string& file, const std::vector<Candidate>& candidates) {
    std::vector<Candidate> matrices = candidates;
    std::erase_if(matrices, [](const Candidate& candidate) { return !candidate.is_matrix; });
    if (matrices.size() == 1) return matrices.front().path;
    if (matrices.size() > 1) {
        refuse("{0} holds several matrices: {1}; name one, as in {0}:{2}", file, joined_paths(matrices),
               matrices.front().path);
    }
    if (candidates.size() == 1) return candidates.front().path;
    refuse("{} holds no matrix{}", file, candidates.empty() ? "" : ", only " + joined_paths(candidates));
}

/// What a bare file without `default_path` means as a vector: its one object, if that is a vector.
inline std::string lone_vector(const std::vector<Candidate>& candidates, const std::string& default_path) {
    return candidates.size() == 1 && !candidates.front().is_matrix ? candidates.front().path : default_path;
}

[[noreturn]] inline void refuse_missing(const std::string& file, const std::string& path,
                                        const std::vector<Candidate>& candidates, const std::string& remedy) {
    refuse("{} has no {} (it holds {}){}{}", file, path,
           candidates.empty() ? "no matrix or vector" : joined_paths(candidates), remedy.empty() ? "" : "; ", remedy);
}

}  // namespace krylith::io
