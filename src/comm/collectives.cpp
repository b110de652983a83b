#include "comm/collectives.hpp"

#include <numeric>

#include "comm/group.hpp"

namespace krylith {

Collectives::Collectives(int ranks) : ranks_(ranks) {}

Collectives::~Collectives() = default;

Group& Collectives::split(const std::vector<int>& colours, const std::vector<int>& members) {
    std::shared_ptr<Group>& group = groups_[{colours, members}];
    if (!group) group = make_group(colours, members);
    return *group;
}

Group& Collectives::everyone() {
    std::vector<int> members(ranks_);
    std::iota(members.begin(), members.end(), 0);
    return split(std::vector<int>(ranks_), members);
}

}  // namespace krylith
