#pragma once

#include <krylith/options.hpp>
#include <optional>
#include <string>
#include <vector>

#include "comm/context.hpp"
#include "krylov/basis_settings.hpp"

namespace krylith {

// In the order of their words in the option table.
enum class MethodKind { cg, cocg, minres, gmres, bicgstab, lu };
enum class PreconditionerKind { none, jacobi, chebyshev, ilu, schwarz, amg, user /* the caller's; has no word */ };
enum class PartitionKind { rows, hypergraph };

/// Whether the methods apply it themselves, in passes that they make anyway.
inline bool is_diagonal(PreconditionerKind kind) {
    return kind == PreconditionerKind::none || kind == PreconditionerKind::jacobi;
}

/// A method with everything decided.
struct Plan {
    MethodKind method = MethodKind::gmres;
    bool mixed = false;
    bool pipelined = false;  ///< for CG
    int restart = 0;         ///< for GMRES
    BasisSettings basis{};   ///< for GMRES

    friend bool operator==(const Plan&, const Plan&) = default;

    /// Sets the options that concern the method.
    void write_to(Options& options) const;
    /// Such as "gmres(30) sstep s=10 mixed".
    [[nodiscard]] std::string name() const;
};

/// Some GMRES cycles under one plan, or a whole attempt of CG.
struct Leg {
    Plan plan;
    int cycles = 0;
};

/// The value of --trials: the legs of a tuned run. The last, which runs to the end, has no cycle count.
std::string spell_legs(const std::vector<Leg>& legs);

/// Options in typed form. Those left to the solver are empty.
struct Settings {
    explicit Settings(const Options& given);

    /// Collective. Refuses options that differ between ranks.
    void check_same_on(const Communicator& ranks) const;
    /// Whether a plan goes against nothing that the user named.
    [[nodiscard]] bool allow(const Plan& plan) const;
    /// What the user named, and the usual values for the rest.
    [[nodiscard]] BasisSettings basis_settings(BasisKind kind, int size) const;

    Options options;
    std::optional<MethodKind> method;
    std::optional<PreconditionerKind> preconditioner;
    std::optional<PartitionKind> partition;
    std::optional<BasisKind> basis;
    std::optional<bool> mixed;
    std::optional<bool> pipelined;
    std::optional<bool> matrix_powers;
    std::optional<int> restart;
    std::optional<int> block_steps;
    std::optional<int> window;
    std::optional<int> block_size;
    bool constant_null_space;
    double rtol;
    double atol;
    Index max_iterations;
    DeviceChoice device;
    bool share_gpu;
    std::vector<Leg> legs;
};

/// The word that an option has for an enumerator, or for a two-way choice.
template <class Choice>
std::string word_for(std::string_view option, Choice choice);

}  // namespace krylith
