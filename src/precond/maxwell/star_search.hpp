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
#include "device/warp.hpp"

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

/// What a search keeps. It needs no initial values.
struct StarMemory {
    using Slot = std::int16_t;  ///< a place in `front`
    static constexpr int most_reached = 448;
    static constexpr int most_entries = 2048;
    static constexpr int table_size = 1024;

    /// The members, and the edges that are coupled to one.
    struct Front {
        double residual[most_reached];  ///< its entry of A x
        double pivot[most_reached];     ///< its Schur complement against the members other than the seed
        double product[most_reached];   ///< its entry of A v
        LocalIndex edge[most_reached];
        float appeal[most_reached];
        Slot member[most_reached];
    };

    /// A member's row of A.
    struct alignas(16) Row {
        Index first;
        int start;  ///< in `slots`
        int length;
    };

    /// Of the last member to an earlier one.
    struct Coupling {
        double value;
        int member;
    };

    double x[most_members];
    double v[most_members];
    Coupling couplings[most_members];
    Row rows[most_members];
    Slot slot_of[most_members];
    Slot table[table_size];    ///< a hash table of the front's edges
    Slot slots[most_entries];  ///< of the columns of the members' rows
    Front front;
    double lower_half[most_members * (most_members - 1) / 2];

    /// The inverse of A on the members other than the seed.
    KRYLITH_HD double& inverse(int i, int j) {
        return i >= j ? lower_half[i * (i - 1) / 2 + j - 1] : lower_half[j * (j - 1) / 2 + i - 1];
    }
};

/// The threads of a warp search together. Each has a StarSearch, and they share the memory.
class StarSearch {
public:
    KRYLITH_HD StarSearch(Warp warp, StarMemory& memory) : warp_(warp), memory_(memory) {}

    /// `a` is symmetric, with ones on its diagonal. Columns below zero are passed over, as are the edges that
    /// `allowed` refuses. The time grows with the cube of `limit`, which is at most `most_members`.
    template <class Allowed>
    KRYLITH_HD void find(CsrView<double> a, LocalIndex seed, const Allowed& allowed, int limit, Star& star) {
        warp_.each(0, StarMemory::table_size, [&](int place) { memory_.table[place] = none; });
        reached_ = members_ = entries_ = 0;
        reach(warp_.leads(), seed, 1, true);
        StarQuality quality{};
        if (enlist(a, 0, allowed)) quality = prune(grow(a, allowed, limit), star);
        if (warp_.leads()) star.quality = quality;
        Warp::sync();
    }

private:
    using Slot = StarMemory::Slot;
    static constexpr Slot none = -1;
    static constexpr Slot barred = -2;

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

    struct Choice {
        int slot;
        double gain;  ///< the most by which any one edge would lower the energy
    };

    /// From the seed alone. Gives the gain that one more member would bring.
    template <class Allowed>
    KRYLITH_HD double grow(CsrView<double> a, const Allowed& allowed, int limit) {
        warp_.each(0, 1, [&](int seed) { memory_.x[seed] = memory_.v[seed] = 1; });
        energy_ = 1;
        Choice next = update_front(a, 1, 0);
        for (int idle = 0; next.slot != none && members_ < limit;) {
            const double norm = squared_norm();
            const double gain = next.gain / energy_scale(norm);
            idle = gain < small_gain ? idle + 1 : 0;
            if (gain < no_gain || idle > (energy_ < promising_quotient * norm ? patience : 0)) break;
            if (!enlist(a, next.slot, allowed)) break;
            next = solve_with(a, next.slot);
        }
        return next.gain;
    }

    [[nodiscard]] KRYLITH_HD double squared_norm() const {
        double sum = 0;
        warp_.each(0, members_, [&](int j) { sum += memory_.x[j] * memory_.x[j]; });
        return warp_.sum(sum);
    }
    [[nodiscard]] KRYLITH_HD double energy_scale(double norm) const { return std::fabs(energy_) + rounding * norm; }

    /// The place in the table that has the edge's slot, or is free for it.
    [[nodiscard]] KRYLITH_HD Slot& entry_of(LocalIndex edge) const {
        auto place = static_cast<int>(static_cast<std::uint32_t>(edge) * 2654435761U >> 22U);
        while (memory_.table[place] != none && memory_.front.edge[memory_.table[place]] != edge)
            place = (place + 1) % StarMemory::table_size;
        return memory_.table[place];
    }

    /// Each thread whose edge `is_new` adds it to the front, and gets its slot.
    KRYLITH_HD Slot reach(bool is_new, LocalIndex edge, float appeal, bool allowed) {
        StarMemory::Front& front = memory_.front;
        const auto slot = static_cast<Slot>(reached_ + warp_.sum_before(is_new ? 1 : 0));
        reached_ += warp_.sum(is_new ? 1 : 0);
        if (is_new) {
            front.residual[slot] = front.product[slot] = 0;
            front.pivot[slot] = 1;
            front.edge[slot] = edge;
            front.appeal[slot] = appeal;
            front.member[slot] = allowed ? none : barred;
        }
        // Of the threads that want one place in the table, one gets it in each round.
        for (int round = 0; round < Warp::threads && warp_.any_bits(is_new ? 1U : 0U) != 0; ++round) {
            Slot* entry = is_new ? &entry_of(edge) : nullptr;
            Warp::sync();
            if (is_new) *entry = slot;
            Warp::sync();
            is_new = is_new && *entry != slot;
        }
        return slot;
    }

    /// Makes an edge the last member, and notes its couplings to the others. False if there is no room.
    template <class Allowed>
    KRYLITH_HD bool enlist(CsrView<double> a, int slot, const Allowed& allowed) {
        StarMemory::Front& front = memory_.front;
        const Index first = a.offsets[front.edge[slot]];
        const Index length = a.offsets[front.edge[slot] + 1] - first;
        if (reached_ + length > StarMemory::most_reached || entries_ + length > StarMemory::most_entries) return false;
        const float appeal = locality * front.appeal[slot];
        coupled_ = 0;
        for (int k = warp_.rank; k - warp_.rank < length; k += Warp::threads) {
            const LocalIndex edge = k < length ? a.columns[first + k] : -1;
            const Slot known = edge < 0 ? Slot{none} : entry_of(edge);
            const int member = known != none ? front.member[known] : none;
            const int coupling = coupled_ + warp_.sum_before(member > 0 ? 1 : 0);
            if (member > 0) memory_.couplings[coupling] = {a.values[first + k], member};
            coupled_ += warp_.sum(member > 0 ? 1 : 0);
            const bool is_new = edge >= 0 && known == none;
            const Slot added = reach(is_new, edge, appeal, is_new && allowed(edge));
            if (k < length) memory_.slots[entries_ + k] = is_new ? added : known;
        }
        Warp::sync();
        if (warp_.leads()) {
            front.member[slot] = static_cast<Slot>(members_);
            memory_.slot_of[members_] = static_cast<Slot>(slot);
            memory_.rows[members_] = {first, entries_, static_cast<int>(length)};
        }
        Warp::sync();
        entries_ += static_cast<int>(length);
        ++members_;
        return true;
    }

    /// x moves along v, which is 1 on the last member, at that slot, and A-orthogonal to the others but the seed.
    KRYLITH_HD Choice solve_with(CsrView<double> a, int slot) {
        const int last = members_ - 1;
        const double weight = 1 / memory_.front.pivot[slot];
        const double step = -memory_.front.residual[slot] * weight;
        energy_ += step * memory_.front.residual[slot];
        warp_.each(0, members_, [&](int i) {
            double v = i == last ? 1 : 0;
            for (int k = 0; k < coupled_ && i > 0 && i < last; ++k)
                v -= memory_.inverse(i, memory_.couplings[k].member) * memory_.couplings[k].value;
            memory_.v[i] = v;
            memory_.x[i] = (i < last ? memory_.x[i] : 0) + step * v;
        });
        warp_.each(1, members_, [&](int j) { memory_.inverse(last, j) = 0; });
        add_to_inverse(weight);
        return update_front(a, step, weight);
    }

    /// weight v vᵀ
    KRYLITH_HD void add_to_inverse(double weight) const {
        for (int i = 1; i < members_; ++i) {
            const double factor = weight * memory_.v[i];
            double* row = &memory_.inverse(i, 1);
            for (int j = warp_.rank; j < i; j += Warp::threads) row[j] += factor * memory_.v[j + 1];
        }
        Warp::sync();
    }

    KRYLITH_HD Choice update_front(CsrView<double> a, double step, double weight) {
        StarMemory::Front& front = memory_.front;
        for (int j = 0; j < members_; ++j) {
            const double factor = memory_.v[j];
            const StarMemory::Row row = memory_.rows[j];
            if (factor == 0) continue;
            warp_.each(0, row.length, [&](int k) {
                const Slot slot = memory_.slots[row.start + k];
                const double value = a.values[row.first + k];
                if (slot != none) front.product[slot] += factor * value;
            });
        }
        Choice own{none, 0};
        double best = 0;
        warp_.each(0, reached_, [&](int slot) {
            const double product = front.product[slot];
            const double residual = front.residual[slot] + step * product;
            const double pivot = front.pivot[slot] - weight * product * product;
            const float appeal = front.appeal[slot];
            if (front.member[slot] != none) return;
            front.residual[slot] = residual;
            front.pivot[slot] = pivot;
            front.product[slot] = 0;
            if (!(pivot > least_pivot)) return;
            const double gain = residual * residual / pivot;
            raise_to(own.gain, gain);
            if (gain * appeal > best) {
                best = gain * appeal;
                own.slot = slot;
            }
        });
        return {first_with(best == warp_.max(best), own.slot), warp_.max(own.gain)};
    }

    /// The least of the places that threads with the `best` value have found. It may be `none`.
    [[nodiscard]] KRYLITH_HD int first_with(bool best, int place) const { return warp_.min(best ? place : INT32_MAX); }

    /// Costs are relative to the energy. Those of a star's own edges are large, and those of others small.
    KRYLITH_HD StarQuality prune(double last_gain, Star& star) {
        constexpr double least_cost = 0.05;
        constexpr double sure_cost = 20;
        StarQuality quality{};
        double norm = squared_norm();
        double before = last_gain / energy_scale(norm);
        for (int size = members_; size > 1 && std::fabs(energy_) < most_quotient * norm; --size) {
            int own = none;
            double own_rise = HUGE_VAL;
            warp_.each(1, members_, [&](int j) {
                const double each =
                    memory_.slot_of[j] != none ? memory_.x[j] * memory_.x[j] / memory_.inverse(j, j) : HUGE_VAL;
                if (each < own_rise) {
                    own_rise = each;
                    own = j;
                }
            });
            const double rise = warp_.min(own_rise);
            const int cheapest = first_with(own_rise == rise, own);
            if (cheapest == none) break;
            const double cost = rise / energy_scale(norm);
            const double contrast = cost / std::fmax(before, 1e-4);
            if (cost > least_cost && contrast > std::fmax(least_contrast, quality.contrast)) {
                quality = {size, contrast, 1 / cost, energy_ / norm};
                copy_to(star, quality.quotient);
            }
            if (cost > sure_cost) break;
            before = cost;
            energy_ += rise;
            remove(cheapest);
            norm = squared_norm();
        }
        return quality;
    }

    KRYLITH_HD void remove(int member) {
        const double pivot = memory_.inverse(member, member);
        const double step = memory_.x[member] / pivot;
        Warp::sync();
        warp_.each(1, members_, [&](int i) {
            if (i == member) memory_.slot_of[i] = none;
            const bool stays = memory_.slot_of[i] != none;
            memory_.v[i] = stays ? memory_.inverse(i, member) : 0;
            memory_.x[i] = stays ? memory_.x[i] - step * memory_.v[i] : 0;
        });
        add_to_inverse(-1 / pivot);
    }

    /// A step of inverse iteration takes away the bias that the mass term gives x in favour of the seed.
    KRYLITH_HD void copy_to(Star& star, double quotient) const {
        warp_.each(0, members_, [&](int j) {
            if (memory_.slot_of[j] == none) return;
            double value = memory_.x[j];
            int place = j > 0 ? 1 : 0;
            for (int i = 1; i < members_ && j > 0; ++i) {
                if (memory_.slot_of[i] == none) continue;
                value += quotient * memory_.inverse(i, j) * memory_.x[i];
                place += i < j ? 1 : 0;
            }
            star.edges[place] = memory_.front.edge[memory_.slot_of[j]];
            star.values[place] = value;
        });
    }

    Warp warp_;
    StarMemory& memory_;
    int members_ = 0;
    int reached_ = 0;  ///< the front's edges
    int entries_ = 0;  ///< of the members' rows
    int coupled_ = 0;
    double energy_ = 0;
};

/// Over the elements of some warps, which share out `count` calls of `job(i, search)`. A CPU's thread searches on its
/// stack, and a GPU's warps in a pool.
template <class Job>
struct Searches {
    Job job;
    Index count;
    Index warps;
    StarMemory* pool;

    KRYLITH_HD void operator()(Index element) const {
        const Warp warp(element);
#ifdef __CUDA_ARCH__
        StarMemory& memory = pool[warp.task];
#else
        StarMemory memory;
#endif
        StarSearch search(warp, memory);
        for (Index i = warp.task; i < count; i += warps) job(i, search);
    }
};

}  // namespace krylith::maxwell
