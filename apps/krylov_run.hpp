#pragma once

// What `eigs` and `basis` have in common: a matrix that is set up for each repeat, and most of the report.

#include <krylith/eigensolver.hpp>
#include <nlohmann/json.hpp>

#include "matrix_input.hpp"
#include "outputs.hpp"
#include "solve_report.hpp"

namespace krylith::app {

/// All is collective.
template <class T>
class KrylovRun {
public:
    /// The run's basis will have `least_vectors` or more.
    KrylovRun(const Job& job, const Options& options, const io::StoredMatrix& matrix, Index least_vectors)
        : job_(job), solver_(job.ranks.handle(), options), input_(job, matrix, admit(matrix, least_vectors)) {}

    [[nodiscard]] RowRange rows() const { return input_.range(); }
    [[nodiscard]] Eigensolver<PublicScalar<T>>& solver() { return solver_; }

    /// Room for this rank's rows of some vectors.
    template <class V>
    [[nodiscard]] DenseBlock<V> block(int columns) const {
        DenseBlock<V> vectors{rows().global, rows().first, rows().count, columns, {}};
        job_.ranks.agree([&] { vectors.values.resize(vectors.rows * columns); });
        return vectors;
    }

    /// Sets the matrix up and calls `work`, which gives its times, as often as --repeat says. It is told which run is
    /// the last.
    void repeat(const std::function<Report::Seconds(bool last)>& work) {
        read_seconds_ = job_.ranks.max(watch_.lap());
        for (int left = repeat_count(job_.arguments); left > 0; --left) {
            input_.set_up(solver_, left > 1);
            times_.push_back(work(left == 1));
        }
        watch_.lap();
    }

    /// Commits the output, and writes the report: `json`, then what both commands say, with median times.
    nlohmann::ordered_json conclude(Outputs& outputs, nlohmann::ordered_json json, const Report& report) {
        if (outputs.data) {
            if (report.partition != "rows") outputs.write_owners(solver_.owners(), rows().global, rows().first);
            outputs.data->commit();
        }
        if (outputs.array) {
            outputs.array->commit();
            outputs.second_array->commit();
        }
        const CommandSeconds seconds{read_seconds_, report.seconds.download + job_.ranks.max(watch_.lap()),
                                     job_.since_start.seconds()};
        json.update(run_to_json(report, medians(times_), seconds));
        json["notes"] = report.notes;
        outputs.write_report(json);
        return json;
    }

private:
    /// Gives the layout to read a dense matrix in.
    std::optional<DenseLayout> admit(const io::StoredMatrix& matrix, Index vectors) {
        solver_.require_fit(size_of(matrix, !matrix.sparse), vectors);
        return matrix.sparse ? std::nullopt : std::optional(solver_.dense_layout(matrix.rows));
    }

    const Job& job_;
    Eigensolver<PublicScalar<T>> solver_;
    Stopwatch watch_;
    MatrixInput<T> input_;
    double read_seconds_ = 0;
    std::vector<Report::Seconds> times_;
};

}  // namespace krylith::app
