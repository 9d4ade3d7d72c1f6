#pragma once

#include "core/base/shape.h"

#include <optional>

namespace headroom::sim {

/// Extents and strides. Strides decide when PyTorch must copy to reshape, and so whether a tensor exists twice.
struct Layout {
    Shape shape;
    Shape strides;

    static Layout contiguous(const Shape& shape);

    /// The dense layout that an element-wise kernel gives its result: broadcast, in its operands' axis order.
    /// Follows ATen/TensorIterator.h: reorder_dimensions.
    static Layout ofResult(const Layout& first, const Layout* second = nullptr);

    [[nodiscard]] bool isContiguous() const;
    [[nodiscard]] Layout transposed(int a, int b) const;
    [[nodiscard]] Layout expanded(const Shape& target) const;

    /// None if the elements cannot be seen in that shape without a copy.
    /// Follows ATen/TensorUtils.h: computeStride.
    [[nodiscard]] std::optional<Layout> viewed(const Shape& target) const;
};

} // namespace headroom::sim
