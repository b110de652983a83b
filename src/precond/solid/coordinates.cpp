#include "precond/solid/coordinates.hpp"

#include <array>
#include <bit>

#include "device/warp.hpp"
#include "precond/amg/cycle.hpp"

namespace krylith::solid {
namespace {

using Triple = std::array<double, 3>;

struct RitzPair {
    double value;
    Triple vector;
};

/// The lowest of a pencil of order three, by Jacobi's rotations. A vector of
/// the basis that depends on the earlier ones gets no weight.
RitzPair lowest_pair(const ProjectPencil::Sums& sums) {
    SmallMatrix<double> l{};
    SmallMatrix<double> r{};
    const double sign = sums.t[0] < 0 ? -1 : 1;
    for (int i = 0, place = 0; i < 3; ++i) {
        for (int j = i; j < 3; ++j, ++place) {
            l(i, j) = l(j, i) = sign * sums.l[place];
            r(i, j) = sign * sums.t[place];
        }
    }
    r.factor(3, 1e-10);
    // C = R⁻ᵀ L R⁻¹
    for (int side = 0; side < 2; ++side) {
        for (int i = 0; i < 3; ++i) r.divide(3, &l(i, 0));
        for (int i = 0; i < 3; ++i) {
            for (int j = 0; j < i; ++j) std::swap(l(i, j), l(j, i));
        }
    }
    SmallMatrix<double> vectors{};
    for (int i = 0; i < 3; ++i) {
        vectors(i, i) = 1;
        if (r(i, i) == 0) l(i, i) = 1e3;
    }
    for (int turn = 0; turn < 24; ++turn) {
        const int p = turn % 3;
        const int q = (p + 1) % 3;
        if (l(p, q) == 0) continue;
        const double angle = std::atan(2 * l(p, q) / (l(q, q) - l(p, p))) / 2;
        const auto rotate = [c = std::cos(angle), s = std::sin(angle)](double& u, double& v) {
            const double turned = c * u - s * v;
            v = s * u + c * v;
            u = turned;
        };
        for (int i = 0; i < 3; ++i) rotate(l(i, p), l(i, q));
        for (int i = 0; i < 3; ++i) rotate(l(p, i), l(q, i));
        for (int i = 0; i < 3; ++i) rotate(vectors(i, p), vectors(i, q));
    }
    int lowest = 0;
    for (int i = 1; i < 3; ++i) lowest = l(i, i) < l(lowest, lowest) ? i : lowest;
    RitzPair pair{r(0, 0) > 0 ? l(lowest, lowest) : 1, {}};
    for (int i = 2; i >= 0; --i) {
        double rest = vectors(i, lowest);
        for (int j = i + 1; j < 3; ++j) rest -= r(i, j) * pair.vector[j];
        pair.vector[i] = r(i, i) > 0 ? rest / r(i, i) : 0;
    }
    return pair;
}

class PlaceFinder {
public:
    PlaceFinder(const NodeGraph& graph, Pencil pencil)
        : graph_(graph),
          workers_(graph.csr.workers),
          device_(workers_.device()),
          nodes_(graph.nodes()),
          pencil_(pencil),
          exchange_(graph.csr.exchange()),
          points_(workers_.zeros<Point>(9 * graph.with_ghosts())),
          residual_(workers_.vectors<double>(nodes_, pencil.size)),
          correction_(workers_.vectors<double>(nodes_, pencil.size)) {}

    /// The energy of these places.
    double start_from(const Point* places) {
        device_.copy(iterate(0).x, places, nodes_ * sizeof(Point));
        return take(0);
    }

    RecoveredPlaces search() {
        cycle_ =
            amg::make_cycle<double>({graph_.csr.copy()}, std::make_shared<amg::Recipe<double>>(), {.hermitian = true});
        workers_.ranks().agree([&] { cycle_->widen_to(pencil_.size); });
        const Buffer<double> diagonal = graph_.csr.diagonal();
        for (const Block<double> last : {Block<double>(), correction_.block()}) {
            device_.run(nodes_, WeighPlaces{diagonal.data(), last, graph_.csr.rows().first, residual_.block()});
            precondition_into(0);
        }
        std::vector<double> energies{even_out()};
        while (std::ssize(energies) <= first_steps) energies.push_back(step());
        const double shear = energies[3];
        energies = {even_out()};
        while (!has_settled(energies, shear)) energies.push_back(step());
        RecoveredPlaces found{workers_.allocate<Point>(nodes_), energies.back(), static_cast<int>(energies.size())};
        found.points.copy_from(iterate(0).x);
        return found;
    }

private:
    static constexpr int first_steps = 8;
    static constexpr int most_steps = 45;

    [[nodiscard]] Iterate iterate(int which) const {
        const Index length = graph_.with_ghosts();
        Point* first = points_.data() + 3 * length * which;
        return {first, first + length, first + 2 * length};
    }

    void precondition_into(int which) {
        cycle_->apply_to_each(residual_.block(), correction_.block(), nullptr);
        device_.run(nodes_, ReadPlaces{correction_.block(), iterate(which).x});
    }

    double step() {
        precondition_into(1);
        return take(1);
    }

    /// Starts again from places that are about equally far apart everywhere. A stiff part that is softly held may be
    /// magnified by any factor at little cost, and where that came out near zero its places would be noise.
    double even_out() {
        exchange_.refresh(iterate(0).x);
        const auto squares = workers_.allocate<double>(graph_.with_ghosts());
        device_.run(nodes_, MeasureSpacing{pencil_.graph, iterate(0).x, squares.data()});
        exchange_.refresh(squares.data());
        device_.run(nodes_, EvenSpacing{pencil_.graph, iterate(0).x, squares.data(), residual_.block()});
        points_.zero();
        precondition_into(0);
        return take(0);
    }

    /// Multiplies a new vector of the basis, and moves to the lowest energy that the basis holds.
    double take(int which) {
        exchange_.refresh(iterate(which).x);
        device_.run(nodes_ * pencil_.size, MultiplyPlaces{pencil_, iterate(which)});
        const auto [energy, weights] =
            lowest_pair(workers_.reduce(nodes_, ProjectPencil{{iterate(0), iterate(1), iterate(2)}}));
        device_.run(
            nodes_ * pencil_.size,
            CombineIterates{
                {iterate(0), iterate(1), iterate(2)}, {weights[0], weights[1], weights[2]}, energy, residual_.block()});
        return workers_.ranks().max(std::isfinite(energy) ? energy : 1);
    }

    /// The first steps reach the energy of a shear, and may then linger there, the longer the less compressible the
    /// body.
    static bool has_settled(const std::vector<double>& energies, double shear) {
        const auto steps = static_cast<int>(energies.size());
        if (steps > most_steps || energies.back() < 1e-6) return true;
        const int patience = energies.back() < 0.2 * shear ? 4 : 10;
        return steps > patience && energies.back() > 0.85 * energies[steps - 1 - patience];
    }

    const NodeGraph& graph_;
    const Workers& workers_;
    Device& device_;
    Index nodes_;
    Pencil pencil_;
    GhostExchange exchange_;
    Buffer<Point> points_;  ///< LOBPCG's x, w and p, each with its two products
    Vectors<double> residual_;
    Vectors<double> correction_;
    std::unique_ptr<amg::Cycle<double>> cycle_;
};

/// A slice has a warp's rows on a GPU, unless long rows would double the `lines` by padding. Gives those with padding.
Index cut_into_slices(Device& device, Pencil& pencil, Index rows, Index lines) {
    const auto cut = [&](unsigned height) {
        pencil.slice_shift = std::countr_zero(height);
        const auto slices = ceil_divide<Index>(rows, height);
        device.run(slices, SizeSlices{pencil, rows});
        return device.scan(pencil.slice_starts, slices);
    };
    if (device.works_in_host_memory()) return cut(1);
    const Index padded = cut(Warp::lanes);
    return padded <= 2 * lines ? padded : cut(1);
}

}  // namespace

template <class T>
RecoveredPlaces recover_places(const NodeBlocks<T>& blocks, Block<T> translations, RecoveredPlaces earlier) {
    const NodeGraph& graph = blocks.graph;
    const Workers& workers = graph.csr.workers;
    Device& device = workers.device();
    const Device::Phase phase(device, "coordinates");
    const auto units = workers.allocate<Point>(graph.with_ghosts());
    device.run(graph.nodes(), ReadUnits<T>{translations, units.data()});
    graph.csr.exchange().refresh(units.data());
    const auto rows = workers.allocate<Pencil::Row>(graph.nodes() * blocks.size);
    const auto starts = workers.allocate<Index>(rows.size() + 1);
    Pencil pencil{graph.csr.view(), blocks.size, 0, starts.data(), nullptr, rows.data()};
    Index room = 0;
    workers.ranks().agree([&] { room = cut_into_slices(device, pencil, rows.size(), graph.entries() * blocks.size); });
    const auto lines = workers.allocate<PencilLine<float>>(room);
    pencil.lines = lines.data();
    device.run(rows.size(), FormPencil<T>{blocks.view(), units.data(), pencil});

    PlaceFinder finder(graph, pencil);
    if (!workers.ranks().any(earlier.steps == 0 || earlier.points.size() != graph.nodes()) &&
        finder.start_from(earlier.points.data()) <= 3 * earlier.energy + 1e-5) {
        return earlier;
    }
    return finder.search();
}

#define INSTANTIATE(T) template RecoveredPlaces recover_places(const NodeBlocks<T>&, Block<T>, RecoveredPlaces);
KRYLITH_FOR_WIDE_SCALARS(INSTANTIATE)

}  // namespace krylith::solid
