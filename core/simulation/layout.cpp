#include "core/simulation/layout.h"

#include <algorithm>
#include <utility>

namespace headroom::sim {
namespace {

Shape broadcastShape(const Shape& a, const Shape& b) {
    Shape result = a.axes() >= b.axes() ? a : b;
    const Shape& shorter = a.axes() >= b.axes() ? b : a;
    for (int axis = -shorter.axes(); axis < 0; ++axis)
        if (result[axis] == 1)
            result[axis] = shorter[axis];
    return result;
}

/// Positive if axis a belongs outside axis b, negative if inside, and zero if this operand does not say.
int compareAxes(const Layout& operand, int a, int b) {
    const std::int64_t strideA = operand.strides[a];
    const std::int64_t strideB = operand.strides[b];
    if (strideA == 0 || strideB == 0)
        return 0;
    if (strideA != strideB)
        return strideA > strideB ? 1 : -1;
    return operand.shape[a] > operand.shape[b] ? 1 : 0;
}

} // namespace

Layout Layout::contiguous(const Shape& shape) {
    Layout layout{shape, shape};
    std::int64_t stride = 1;
    for (int axis = shape.axes() - 1; axis >= 0; --axis) {
        layout.strides[axis] = stride;
        stride = checkedProduct(stride, std::max<std::int64_t>(shape[axis], 1));
    }
    return layout;
}

Layout Layout::ofResult(const Layout& first, const Layout* second) {
    const Shape shape = second != nullptr ? broadcastShape(first.shape, second->shape) : first.shape;
    if (first.isContiguous() && (second == nullptr || second->isContiguous()))
        return contiguous(shape);

    const Layout leading = first.expanded(shape);
    const Layout trailing = second != nullptr ? second->expanded(shape) : leading;
    int innermostFirst[Shape::maxAxes] = {};
    for (int position = 0; position < shape.axes(); ++position)
        innermostFirst[position] = shape.axes() - 1 - position;
    for (int position = 1; position < shape.axes(); ++position) {
        int moving = position;
        for (int earlier = position - 1; earlier >= 0; --earlier) {
            int order = compareAxes(leading, innermostFirst[earlier], innermostFirst[moving]);
            if (order == 0)
                order = compareAxes(trailing, innermostFirst[earlier], innermostFirst[moving]);
            if (order < 0)
                break;
            if (order > 0)
                std::swap(innermostFirst[earlier], innermostFirst[std::exchange(moving, earlier)]);
        }
    }
    Layout layout{shape, shape};
    std::int64_t stride = 1;
    for (int position = 0; position < shape.axes(); ++position) {
        layout.strides[innermostFirst[position]] = stride;
        stride = checkedProduct(stride, std::max<std::int64_t>(shape[innermostFirst[position]], 1));
    }
    return layout;
}

bool Layout::isContiguous() const {
    std::int64_t expected = 1;
    for (int axis = shape.axes() - 1; axis >= 0; --axis) {
        if (shape[axis] != 1 && strides[axis] != expected)
            return false;
        expected = checkedProduct(expected, shape[axis]);
    }
    return true;
}

Layout Layout::transposed(int a, int b) const {
    Layout layout = *this;
    std::swap(layout.shape[a], layout.shape[b]);
    std::swap(layout.strides[a], layout.strides[b]);
    return layout;
}

Layout Layout::expanded(const Shape& target) const {
    Layout layout{target, target};
    for (int axis = -target.axes(); axis < 0; ++axis)
        layout.strides[axis] = -axis <= shape.axes() && shape[axis] == target[axis] ? strides[axis] : 0;
    return layout;
}

std::optional<Layout> Layout::viewed(const Shape& target) const {
    if (isContiguous() || shape.elements().isZero())
        return contiguous(target);

    // Each run of axes that is contiguous within itself must map onto whole axes of the target.
    Layout layout{target, target};
    int targetAxis = target.axes() - 1;
    std::int64_t runStride = strides[-1];
    std::int64_t runElements = 1;
    for (int axis = shape.axes() - 1; axis >= 0; --axis) {
        runElements *= shape[axis];
        if (axis > 0 && (shape[axis - 1] == 1 || strides[axis - 1] == runElements * runStride))
            continue;
        std::int64_t covered = 1;
        for (; targetAxis >= 0 && (covered < runElements || target[targetAxis] == 1); --targetAxis) {
            layout.strides[targetAxis] = covered * runStride;
            covered *= target[targetAxis];
        }
        if (covered != runElements)
            return std::nullopt;
        runStride = axis > 0 ? strides[axis - 1] : 0;
        runElements = 1;
    }
    return layout;
}

} // namespace headroom::sim
