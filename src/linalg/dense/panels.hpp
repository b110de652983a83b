#pragma once

#include <array>
#include <vector>

#include "comm/group.hpp"
#include "device/buffer.hpp"
#include "partition/block_cyclic.hpp"

namespace krylith {

/// The indices from `first` up to `end`.
struct Span {
    Index first;
    Index end;

    [[nodiscard]] Index size() const { return end - first; }
};

/// Cuts an axis into panels of at most `width`, at the edges of its blocks where it can. There is at least one.
std::vector<Span> cut_into_panels(Index length, Index block, Index width);

/// A matrix whose rows or columns are dealt to the members of a group, and its panels, which each of them needs
/// whole. Panels take turns in two buffers, so that one can travel while the other is in use.
template <Scalar T>
class Panels {
public:
    struct Description {
        MatrixView<T> own;  ///< this member's share
        bool of_rows;       ///< whether rows are dealt, or columns
        Index length;       ///< how many are dealt
        Index block;
        Index breadth;  ///< the other dimension
        Index widest;   ///< of the panels
        bool buffered;  ///< even if there is no one to share with
    };

    /// Not collective.
    Panels(Group& group, Stream& stream, const Description& description);

    /// Whether a panel is simply a part of the member's own share.
    [[nodiscard]] bool in_place() const { return in_place_; }
    [[nodiscard]] MatrixView<T> panel(Span span, Index turn) const;

    /// Collective. Fills the panel from its owners, `in_background` if there is time and the device is busy.
    void gather(Span span, Index turn, bool in_background);
    /// Collective. Sums the panel over the members; its owners add `keep` times what they had.
    void sum(Span span, Index turn, T keep);

private:
    /// One member's part of a panel.
    struct Piece {
        int owner;
        Span local;
    };

    [[nodiscard]] std::vector<Piece> pieces(Span span) const;
    [[nodiscard]] MatrixView<T> cut(MatrixView<T> matrix, Span span) const;
    [[nodiscard]] MatrixView<T> packed(T* memory, Index width) const;
    template <class Kernel>
    [[nodiscard]] Kernel placed(Kernel kernel, const Piece& piece, Span span) const;

    Group& group_;
    Stream& stream_;
    Description matrix_;
    Axis deal_;
    bool in_place_;
    std::array<Buffer<T>, 2> buffers_;
    Buffer<T> piece_;                            ///< for panels with several owners
    std::vector<Buffer<LocalIndex>> positions_;  ///< of each member's rows or columns in the whole
};

}  // namespace krylith
