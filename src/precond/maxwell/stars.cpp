#include "precond/maxwell/stars.hpp"

#include <array>

#include "linalg/distributed/make_rows.hpp"
#include "precond/interruption.hpp"
#include "precond/maxwell/zone.hpp"

namespace krylith::maxwell {
namespace {

/// A star has an edge from which all its others are this near.
constexpr int star_radius = 4;

/// The part of the eligible edges that are seeds in each round. Every edge of a star leads to it, so few will do at
/// first. The last rounds are for the stars that are hard to find.
constexpr std::array chances{0.08, 0.1, 0.15, 0.2, 0.3, 0.4, 0.6, 1.0, 1.0};
/// On a GPU a round lasts as long as its longest search, so those of the first few are cut short.
constexpr int short_rounds = 3;
/// The search ends with a round that adds less to what is known. `closed` makes up for a few missing vertices.
constexpr double least_progress = 3e-4;

RealCsr pattern_of(const RealCsr& a) {
    RealCsr ones = a.copy();
    a.workers.device().run(ones.local.values.size(), SetToOne{ones.local.values.data()});
    return ones;
}

class Rounds {
public:
    explicit Rounds(const RealCsr& a)
        : a_(a),
          workers_(a.workers),
          device_(workers_.device()),
          zone_(Zone::around(a, star_radius)),
          exchange_(workers_, zone_.halo, a.rows().count),
          holders_(workers_.zeros<Holders>(zone_.scales.size())),
          tried_(workers_.zeros<LocalIndex>(a.rows().count)) {}

    Stars run() && {
        double known = 0;
        for (int round = 0; round < std::ssize(chances); ++round) {
            Interruption::check(workers_.ranks());
            if (add(search(round))) settle();
            const double before = std::exchange(known, workers_.reduce(a_.rows().count, SumKnowledge{holders_.data()}));
            if (known == 0 || (round >= short_rounds && known - before < least_progress * known)) break;
        }
        return {std::move(*stars_), std::move(qualities_), std::move(holders_)};
    }

private:
    Buffer<Star> search(int round) {
        const Device::Phase phase(device_, "search");
        const RowRange edges = a_.rows();
        MarkSeeds mark{holders_.data(), zone_.scales.data(), tried_.data(), edges.first, round, 0, nullptr};
        const double eligible = workers_.reduce(edges.count, mark);
        // A region where the mass term dominates need not be tried from every edge. A small matrix needs enough seeds.
        const double most = 0.2 * static_cast<double>(edges.global) + 1000;
        mark.chance = std::min(std::max(chances[round], 50 / (eligible + 1)), most / (eligible + 1));
        Buffer<Index> marks = workers_.allocate<Index>(edges.count + 1);
        mark.marks = marks.data();
        std::ignore = workers_.reduce(edges.count, mark);
        const Buffer<LocalIndex> seeds = Selection::of(workers_, std::move(marks)).members;
        Buffer<Star> found = workers_.allocate<Star>(seeds.size());
        run_searches(workers_, seeds.size(),
                     SearchFromSeed{zone_.matrix.view(), holders_.data(), seeds.data(),
                                    round < short_rounds ? few_members : most_members, found.data()});
        return found;
    }

    /// True if any star was found.
    bool add(const Buffer<Star>& found) {
        const Device::Phase phase(device_, "collect");
        const LocalCsr<double> kept = stars_ ? stars_->copy().with_global_columns() : LocalCsr<double>{};
        const Candidates all{kept.view(), qualities_.data(), qualities_.size(), found.data()};
        if (stars_ && workers_.reduce(found.size(), CountFound{found.data()}) == 0) return false;
        Buffer<Index> marks = workers_.allocate<Index>(all.kept_count + found.size() + 1);
        device_.run(marks.size() - 1, MarkCandidates{all, marks.data()});
        const Selection chosen = Selection::of(workers_, std::move(marks));
        stars_ =
            make_rows<double>(workers_, chosen.partition, a_.row_partition,
                              CandidateRows{all, chosen.members.data(), zone_.numbers.data(), zone_.scales.data()});
        Buffer<StarQuality> qualities = workers_.allocate<StarQuality>(chosen.members.size());
        device_.run(qualities.size(), GatherQualities{all, chosen.members.data(), qualities.data()});
        qualities_ = std::move(qualities);
        return chosen.partition.global_rows() > 0;
    }

    /// Drops the stars that lose to others, and tells the edges which remain.
    void settle() {
        const Device::Phase phase(device_, "settle");
        const RealCsr of_edges = transposed(*stars_);
        const RealCsr overlaps = product(pattern_of(*stars_), pattern_of(of_edges));
        Buffer<StarQuality> qualities = overlaps.exchange().extended(qualities_.data());
        Buffer<LocalIndex> numbers = overlaps.column_numbers();
        device_.run(qualities_.size(),
                    DropBeaten{overlaps.view(), {qualities.data(), numbers.data()}, qualities_.data()});
        qualities = of_edges.exchange().extended(qualities_.data());
        numbers = of_edges.column_numbers();
        device_.run(a_.rows().count,
                    ChooseHolders{of_edges.view(), {qualities.data(), numbers.data()}, holders_.data()});
        exchange_.refresh(holders_.data());
    }

    const RealCsr& a_;
    const Workers& workers_;
    Device& device_;
    Zone zone_;
    GhostExchange exchange_;
    Buffer<Holders> holders_;  ///< of the zone's edges
    Buffer<LocalIndex> tried_;
    std::optional<RealCsr> stars_;
    Buffer<StarQuality> qualities_;
};

}  // namespace

Stars find_stars(const RealCsr& a) { return Rounds(a).run(); }

}  // namespace krylith::maxwell
