#pragma once

#include <map>
#include <string>
#include <vector>

#include "device/lane.hpp"

namespace krylith {

/// Times stretches of the work of lanes, without holding them up.
class Timeline {
public:
    template <class Work>
    void time(const char* name, Lane& lane, const Work& work) {
        Mark start = lane.mark();
        work();
        stretches_.push_back({name, std::move(start), lane.mark()});
    }

    /// Summed by name. Waits.
    [[nodiscard]] std::map<std::string, double> seconds() const {
        std::map<std::string, double> sums;
        for (const Stretch& stretch : stretches_) sums[stretch.name] += stretch.end->seconds_since(*stretch.start);
        return sums;
    }

private:
    struct Stretch {
        const char* name;
        Mark start;
        Mark end;
    };

    std::vector<Stretch> stretches_;
};

}  // namespace krylith
