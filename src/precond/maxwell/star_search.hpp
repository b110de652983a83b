#pragma once

// The gradient of a vertex's hat function lies on the edges that meet there, its star, and has no curl. So stars are
// the sparsest vectors that a curl-curl matrix nearly annihilates, whatever the elements, orientations and scales.
//
// The search for one through a given edge, the seed, is a greedy sparse approximation (orthogonal least squares, then
// backward elimination). x is the vector of least energy xᵀA x that is 1 on the seed and 0 outside a set of members.
// The set grows by the edge that lowers that energy most, until none lowers it much. It then loses its least useful
// members one by one, and the star is the set at which the cost of the next loss jumps.

#include <cstdint>

#include "device/csr_view.hpp"
#include "device/kernel.hpp"

namespace krylith::maxwell {

/// The most edges in a star. A vertex of a mesh of tetrahedra has 14 on average.
inline constexpr int most_members = 48;

/// Enough for most searches.
inline constexpr int few_members = 26;

struct StarQuality {
    int size;         ///< 0 if there is no star
    double contrast;  ///< between the least useful of its edges and the most useful of the others
    double error;     ///< a rough bound on the relative error of its values, which the mass term causes
    double quotient;  ///< xᵀA x / xᵀx, which has the sign of that term
};

struct Star {
    StarQuality quality;
    LocalIndex edges[most_members];
    double values[most_members];
};

/// One thread's memory, which needs no initial values.
class StarSearch {
public:
    /// `a` is symmetric, with ones on its diagonal. Columns below zero are passed over, as are the edges that
    /// `allowed` refuses. The time grows with the cube of `limit`, which is at most `most_members`.
    template <class Allowed>
    KRYLITH_HD void find(CsrView<double> a, LocalIndex seed, const Allowed& allowed, int limit, Star& star) {
        star.quality = {0, 0, 0, 0};
        for (Slot& slot : table_) slot = none;
        reached_ = members_ = starts_[0] = 0;
        if (!enlist(a, reach(seed, 1, true), allowed)) return;
        x_[0] = v_[0] = energy_ = 1;
        Choice next = update_front(a, 1, 0);
        for (int idle = 0; next.slot != none && members_ < limit;) {
            const double norm = squared_norm();
            const double gain = next.gain / energy_scale(norm);
            idle = gain < small_gain ? idle + 1 : 0;
            if (gain < no_gain || idle > (energy_ < promising_quotient * norm ? patience : 0)) break;
            if (!enlist(a, next.slot, allowed)) break;
            next = solve_with_last(a);
        }
        prune(next.gain, star);
    }

private:
    using Slot = std::int16_t;
    static constexpr Slot none = -1;
    static constexpr Slot barred = -2;
    static constexpr int most_reached = 448;
    static constexpr int most_entries = 2048;
    static constexpr int table_size = 1024;

    /// Each step away from the seed makes an edge this much less attractive. Without that, the search strays around
    /// several vertices in two dimensions.
    static constexpr float locality = 0.3F;
    /// Past a whole star, gains are about as small beside the energy as the mass term is beside the curl term. But on
    /// stretched elements a few small gains may also lead to a large one.
    static constexpr double no_gain = 5e-4;
    static constexpr double small_gain = 0.02;
    static constexpr int patience = 12;
    static constexpr double promising_quotient = 0.15;
    /// xᵀA x / xᵀx is known no better.
    static constexpr double rounding = 1e-13;
    /// An edge with a smaller pivot would complete a star that does not have the seed.
    static constexpr double least_pivot = 1e-8;
    /// With a larger xᵀA x / xᵀx the mass term dominates, and smoothing suffices.
    static constexpr double most_quotient = 0.2;
    static constexpr double least_contrast = 5;

    /// A member, or an edge that is coupled to one.
    struct Reached {
        double residual;  ///< its entry of A x
        double pivot;     ///< its Schur complement against the members other than the seed
        double product;   ///< its entry of A v
        LocalIndex edge;
        float appeal;
    };

    struct Choice {
        Slot slot = none;
        double gain = 0;  ///< the most by which any one edge would lower the energy
    };

    /// The inverse of A on the members other than the seed.
    KRYLITH_HD double& inverse(int i, int j) {
        return i >= j ? inverse_[i * (i - 1) / 2 + j - 1] : inverse_[j * (j - 1) / 2 + i - 1];
    }

    [[nodiscard]] KRYLITH_HD double squared_norm() const {
        double sum = 0;
        for (int j = 0; j < members_; ++j) sum += x_[j] * x_[j];
        return sum;
    }
    [[nodiscard]] KRYLITH_HD double energy_scale(double norm) const { return std::fabs(energy_) + rounding * norm; }

    KRYLITH_HD static int first_place(LocalIndex edge) {
        return static_cast<int>(static_cast<std::uint32_t>(edge) * 2654435761U >> 22U);
    }

    /// The place in the table that has the edge's slot, or is free for it.
    KRYLITH_HD Slot& entry_of(LocalIndex edge) {
        int place = first_place(edge);
        while (table_[place] != none && front_[table_[place]].edge != edge) place = (place + 1) % table_size;
        return table_[place];
    }

    KRYLITH_HD Slot reach(LocalIndex edge, float appeal, bool allowed) {
        front_[reached_] = {0, 1, 0, edge, appeal};
        member_of_[reached_] = allowed ? none : barred;
        return entry_of(edge) = static_cast<Slot>(reached_++);
    }

    /// Makes an edge the last member, and notes its couplings to the others. False if there is no room.
    template <class Allowed>
    KRYLITH_HD bool enlist(CsrView<double> a, Slot slot, const Allowed& allowed) {
        const Index first = a.offsets[front_[slot].edge];
        const Index length = a.offsets[front_[slot].edge + 1] - first;
        if (reached_ + length > most_reached || starts_[members_] + length > most_entries) return false;
        for (int j = 0; j < members_; ++j) couplings_[j] = 0;
        const float appeal = locality * front_[slot].appeal;
        for (int k = 0; k < length; ++k) {
            const LocalIndex edge = a.columns[first + k];
            Slot other = edge < 0 ? none : entry_of(edge);
            if (edge >= 0 && other == none) other = reach(edge, appeal, allowed(edge));
            slots_[starts_[members_] + k] = other;
            if (other != none && member_of_[other] >= 0) couplings_[member_of_[other]] = a.values[first + k];
        }
        member_of_[slot] = static_cast<Slot>(members_);
        slot_of_[members_] = slot;
        starts_[members_ + 1] = starts_[members_] + static_cast<int>(length);
        ++members_;
        return true;
    }

    /// x moves along v, which is 1 on the last member and A-orthogonal to the others but the seed.
    KRYLITH_HD Choice solve_with_last(CsrView<double> a) {
        const int last = members_ - 1;
        for (int i = 0; i < last; ++i) v_[i] = 0;
        for (int j = 1; j < last; ++j) {
            if (couplings_[j] == 0) continue;
            for (int i = 1; i < last; ++i) v_[i] -= inverse(i, j) * couplings_[j];
        }
        v_[last] = 1;
        const Reached& added = front_[slot_of_[last]];
        const double weight = 1 / added.pivot;
        const double step = -added.residual * weight;
        energy_ += step * added.residual;
        x_[last] = 0;
        for (int i = 1; i <= last; ++i) {
            x_[i] += step * v_[i];
            const double factor = weight * v_[i];
            for (int j = 1; j <= i; ++j) inverse(i, j) = (i < last ? inverse(i, j) : 0) + factor * v_[j];
        }
        return update_front(a, step, weight);
    }

    /// A row's slots differ, so several can be fetched before any is stored. A GPU's thread then waits once for all.
    KRYLITH_HD void add_row(const Slot* slots, const double* values, int length, double factor) {
        constexpr int group = 4;
        for (int first = 0; first < length; first += group) {
            Slot places[group];
            double sums[group];
            for (int k = 0; k < group; ++k) places[k] = first + k < length ? slots[first + k] : Slot{none};
            for (int k = 0; k < group; ++k)
                sums[k] = places[k] != none ? front_[places[k]].product + factor * values[first + k] : 0;
            for (int k = 0; k < group; ++k) {
                if (places[k] != none) front_[places[k]].product = sums[k];
            }
        }
    }

    KRYLITH_HD Choice update_front(CsrView<double> a, double step, double weight) {
        for (int j = 0; j < members_; ++j) {
            const double factor = v_[j];
            if (factor == 0) continue;
            const double* values = a.values + a.offsets[front_[slot_of_[j]].edge];
            add_row(slots_ + starts_[j], values, starts_[j + 1] - starts_[j], factor);
        }
        Choice choice;
        double best = 0;
        for (int slot = 0; slot < reached_; ++slot) {
            if (member_of_[slot] != none) continue;
            Reached edge = front_[slot];
            edge.residual += step * edge.product;
            edge.pivot -= weight * edge.product * edge.product;
            edge.product = 0;
            front_[slot] = edge;
            if (!(edge.pivot > least_pivot)) continue;
            const double gain = edge.residual * edge.residual / edge.pivot;
            raise_to(choice.gain, gain);
            if (gain * edge.appeal > best) {
                best = gain * edge.appeal;
                choice.slot = static_cast<Slot>(slot);
            }
        }
        return choice;
    }

    /// Costs are relative to the energy. Those of a star's own edges are large, and those of others small.
    KRYLITH_HD void prune(double last_gain, Star& star) {
        constexpr double least_cost = 0.05;
        constexpr double sure_cost = 20;
        double norm = squared_norm();
        double before = last_gain / energy_scale(norm);
        for (int size = members_; size > 1 && std::fabs(energy_) < most_quotient * norm; --size) {
            int cheapest = 0;
            double rise = HUGE_VAL;
            for (int j = 1; j < members_; ++j) {
                const double own = slot_of_[j] != none ? x_[j] * x_[j] / inverse(j, j) : HUGE_VAL;
                if (own < rise) {
                    rise = own;
                    cheapest = j;
                }
            }
            if (cheapest == 0) return;
            const double cost = rise / energy_scale(norm);
            const double contrast = cost / std::fmax(before, 1e-4);
            if (cost > least_cost && contrast > std::fmax(least_contrast, star.quality.contrast)) {
                star.quality = {size, contrast, 1 / cost, energy_ / norm};
                copy_to(star, energy_ / norm);
            }
            if (cost > sure_cost) return;
            before = cost;
            energy_ += rise;
            remove(cheapest);
            norm = squared_norm();
        }
    }

    KRYLITH_HD void remove(int member) {
        for (int i = 1; i < members_; ++i) v_[i] = inverse(i, member);
        const double step = x_[member] / v_[member];
        slot_of_[member] = none;
        x_[member] = 0;
        for (int i = 1; i < members_; ++i) {
            if (slot_of_[i] == none) continue;
            x_[i] -= step * v_[i];
            const double factor = v_[i] / v_[member];
            for (int j = 1; j <= i; ++j) inverse(i, j) -= factor * v_[j];
        }
    }

    /// A step of inverse iteration takes away the bias that the mass term gives x in favour of the seed.
    KRYLITH_HD void copy_to(Star& star, double quotient) {
        for (int j = 0, count = 0; j < members_; ++j) {
            if (slot_of_[j] == none) continue;
            double value = x_[j];
            for (int i = 1; i < members_ && j > 0; ++i)
                value += slot_of_[i] != none ? quotient * inverse(i, j) * x_[i] : 0;
            star.edges[count] = front_[slot_of_[j]].edge;
            star.values[count++] = value;
        }
    }

    int members_;
    int reached_;
    double energy_;
    double x_[most_members];
    double v_[most_members];
    double couplings_[most_members];
    int starts_[most_members + 1];  ///< of each member's row in `slots_`
    Slot slot_of_[most_members];
    Slot member_of_[most_reached];
    Slot table_[table_size];
    Slot slots_[most_entries];
    Reached front_[most_reached];
    double inverse_[most_members * (most_members - 1) / 2];
};

/// Over workers, which share out `count` calls of `job(i, search)`. A CPU's thread searches on its stack. A GPU would
/// reserve that much for every thread that it can hold, and keep it, so its workers have a pool.
template <class Job>
struct Searches {
    Job job;
    Index count;
    Index workers;
    StarSearch* pool;

    KRYLITH_HD void operator()(Index worker) const {
#ifdef __CUDA_ARCH__
        StarSearch& search = pool[worker];
#else
        StarSearch search;
#endif
        for (Index i = worker; i < count; i += workers) job(i, search);
    }
};

}  // namespace krylith::maxwell
