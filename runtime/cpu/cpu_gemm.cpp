#include "runtime/cpu/cpu_gemm.h"

#include "core/base/platform/shared_library.h"
#include "core/base/platform/this_process.h"
#include "runtime/cpu/cpu_kernels.h"
#include "runtime/kernels/kernel_list.h"

#include <cblas.h>

#include <algorithm>

namespace headroom::runtime {
namespace {

/// Loaded here rather than linked, because OpenBLAS reads its settings from the environment as it loads.
decltype(&cblas_sgemm) loadSgemm() {
    constexpr const char* library = "libopenblas.so.0";
    setVariableUnlessSet("OPENBLAS_NUM_THREADS", "1");
#ifdef __x86_64__
    // It falls back on SSE3 for any processor newer than itself.
    if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw"))
        setVariableUnlessSet("OPENBLAS_CORETYPE", "SkylakeX");
    else if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        setVariableUnlessSet("OPENBLAS_CORETYPE", "Haswell");
#endif
    reinterpret_cast<void (*)(int)>(loadSymbol(library, "openblas_set_num_threads"))(1);
    return reinterpret_cast<decltype(&cblas_sgemm)>(loadSymbol(library, "cblas_sgemm"));
}

/// Part of a matrix as it is stored, and its fp32 form.
class Tile {
public:
    Tile(const Matrix& matrix, DType type, std::int64_t batch, std::int64_t row, std::int64_t rows, std::int64_t column,
         std::int64_t columns)
        : rows_(matrix.transposed ? columns : rows), columns_(matrix.transposed ? rows : columns),
          stride_(matrix.rowStride) {
        const std::int64_t start =
            batch * matrix.batchStride + (matrix.transposed ? column * stride_ + row : row * stride_ + column);
        stored_ = {static_cast<char*>(matrix.data) + start * sizeOf(type).count(), (rows_ - 1) * stride_ + columns_,
                   type};
        if (type != DType::Fp32)
            widened_ = std::make_unique_for_overwrite<float[]>(rows_ * columns_);
    }

    [[nodiscard]] float* floats() const { return widened_ ? widened_.get() : static_cast<float*>(stored_.data); }
    [[nodiscard]] int stride() const { return static_cast<int>(widened_ ? columns_ : stride_); }
    void widen() const { convert({wide(), stored_, rows_, columns_, columns_, stride_}); }
    void narrow() const { convert({stored_, wide(), rows_, columns_, stride_, columns_}); }

private:
    [[nodiscard]] Operand wide() const { return {widened_.get(), rows_ * columns_, DType::Fp32}; }

    void convert(const CopyRows& copy) const {
        thread_local ThreadPool alone(1);
        if (widened_)
            runOnCpu({copy}, alone);
    }

    std::int64_t rows_;
    std::int64_t columns_;
    std::int64_t stride_;
    Operand stored_;
    std::unique_ptr<float[]> widened_;
};

} // namespace

void gemmOnCpu(const Gemm& p, ThreadPool& threads) {
    static const auto sgemm = loadSgemm();
    constexpr std::int64_t widestWidened = 1024;
    constexpr std::int64_t alignment = 16;
    std::int64_t rows = p.m;
    std::int64_t columns = p.n;
    std::int64_t depth = p.k;
    if (p.inputType != DType::Fp32)
        for (std::int64_t* extent : {&rows, &columns, &depth})
            *extent = std::min(*extent, widestWidened);
    const auto tiles = [&] { return p.batch * ceilDiv(p.m, rows) * ceilDiv(p.n, columns); };
    if (tiles() < threads.size()) {
        std::int64_t& longer = rows > columns ? rows : columns;
        longer = roundUp(ceilDiv(longer, ceilDiv(threads.size(), tiles())), alignment);
    }
    const std::int64_t across = ceilDiv(p.n, columns);
    const std::int64_t down = ceilDiv(p.m, rows);
    threads.run(tiles(), [&](std::int64_t tile) {
        const std::int64_t batch = tile / across / down;
        const std::int64_t row = tile / across % down * rows;
        const std::int64_t column = tile % across * columns;
        const auto m = static_cast<int>(std::min(rows, p.m - row));
        const auto n = static_cast<int>(std::min(columns, p.n - column));
        const Tile c(p.c, p.resultType, batch, row, m, column, n);
        if (p.beta != 0)
            c.widen();
        for (std::int64_t inner = 0; inner < p.k; inner += depth) {
            const auto k = static_cast<int>(std::min(depth, p.k - inner));
            const Tile a(p.a, p.inputType, batch, row, m, inner, k);
            const Tile b(p.b, p.inputType, batch, inner, k, column, n);
            a.widen();
            b.widen();
            sgemm(CblasRowMajor, p.a.transposed ? CblasTrans : CblasNoTrans, p.b.transposed ? CblasTrans : CblasNoTrans,
                  m, n, k, p.alpha, a.floats(), a.stride(), b.floats(), b.stride(), inner == 0 ? p.beta : 1, c.floats(),
                  c.stride());
        }
        c.narrow();
    });
}

} // namespace headroom::runtime
