#include "core/recording/pickle.h"

#include "core/base/error.h"
#include "core/base/format.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <utility>

namespace headroom::own_run {
namespace {

/// The opcodes that only build data, by their names in Python's pickletools.
enum class Opcode : std::uint8_t {
    Mark = '(',
    Stop = '.',
    Pop = '0',
    PopMark = '1',
    Dup = '2',
    Float = 'F',
    BinFloat = 'G',
    Int = 'I',
    BinInt = 'J',
    BinInt1 = 'K',
    Long = 'L',
    BinInt2 = 'M',
    None = 'N',
    BinString = 'T',
    ShortBinString = 'U',
    Unicode = 'V',
    BinUnicode = 'X',
    BinBytes = 'B',
    ShortBinBytes = 'C',
    Append = 'a',
    Dict = 'd',
    EmptyDict = '}',
    Appends = 'e',
    Get = 'g',
    BinGet = 'h',
    LongBinGet = 'j',
    List = 'l',
    EmptyList = ']',
    Put = 'p',
    BinPut = 'q',
    LongBinPut = 'r',
    SetItem = 's',
    Tuple = 't',
    EmptyTuple = ')',
    SetItems = 'u',
    Proto = 0x80,
    Tuple1 = 0x85,
    Tuple2 = 0x86,
    Tuple3 = 0x87,
    NewTrue = 0x88,
    NewFalse = 0x89,
    Long1 = 0x8a,
    Long4 = 0x8b,
    ShortBinUnicode = 0x8c,
    BinUnicode8 = 0x8d,
    BinBytes8 = 0x8e,
    EmptySet = 0x8f,
    AddItems = 0x90,
    FrozenSet = 0x91,
    Memoize = 0x94,
    Frame = 0x95,
    ByteArray8 = 0x96,
};

constexpr std::pair<std::uint8_t, const char*> opcodesThatRunCode[] = {
    {'c', "GLOBAL"}, {0x93, "STACK_GLOBAL"}, {'R', "REDUCE"},     {'b', "BUILD"}, {'i', "INST"},
    {'o', "OBJ"},    {0x81, "NEWOBJ"},       {0x92, "NEWOBJ_EX"}, {0x82, "EXT1"}, {0x83, "EXT2"},
    {0x84, "EXT4"},  {'P', "PERSID"},        {'Q', "BINPERSID"}};

constexpr std::uint64_t newestProtocol = 5;
constexpr std::size_t bytesBetweenChecks = 1 << 20;
/// A snapshot's values take about three times its size. This stops a file made of little but empty lists.
constexpr std::size_t mostMemoryPerByte = 8;
constexpr std::size_t memoryForAnyFile = std::size_t{64} << 20U;

} // namespace

/// Python's unpickler, less every opcode that reaches outside the file.
class Pickle::Machine {
public:
    explicit Machine(Pickle& pickle) : pickle_(pickle), bytes_(pickle.bytes_) {
        // About what a snapshot needs, so that the largest arrays are seldom copied. Untouched pages cost nothing.
        pickle_.nodes_.reserve(bytes_.size() / 16);
        pickle_.items_.reserve(bytes_.size() / 2);
        pickle_.nodes_.emplace_back();
    }

    Value run(const ProgressHook& progress) {
        for (std::size_t nextCheck = 0;;) {
            if (position_ >= nextCheck) {
                nextCheck = position_ + bytesBetweenChecks;
                checkMemory();
                reportProgress(progress, static_cast<double>(position_) / static_cast<double>(bytes_.size() + 1));
            }
            opcodeAt_ = position_;
            const auto opcode = static_cast<Opcode>(number(1));
            if (opcode == Opcode::Stop)
                return top();
            execute(opcode);
        }
    }

private:
    static constexpr Value none{0};
    static constexpr Value unset{inlineFlag - 1};

    void execute(Opcode opcode) {
        using enum Opcode;
        switch (opcode) {
        case Proto:
            return checkProtocol(number(1));
        case Frame:
            return need(number(8));
        case Mark:
            return marks_.push_back(static_cast<std::uint32_t>(stack_.size()));
        case Pop:
            return stack_.resize(lastItems(1));
        case PopMark:
            return stack_.resize(popMark());
        case Dup:
            return stack_.push_back(top());

        case None:
            return stack_.push_back(none);
        case NewTrue:
            return pushInteger(1);
        case NewFalse:
            return pushInteger(0);
        case BinInt1:
            return pushInteger(static_cast<std::int64_t>(number(1)));
        case BinInt2:
            return pushInteger(static_cast<std::int64_t>(number(2)));
        case BinInt:
            return pushInteger(static_cast<std::int32_t>(number(4)));
        case Long1:
            return pushLong(number(1));
        case Long4:
            return pushLong(number(4));
        case Int:
        case Long:
            return pushInteger(decimal());
        case BinFloat:
            skip(8);
            return push({.kind = Kind::Other});
        case Float:
            line();
            return push({.kind = Kind::Other});

        case ShortBinUnicode:
        case ShortBinString:
        case ShortBinBytes:
            return pushText(skip(number(1)));
        case BinUnicode:
        case BinString:
        case BinBytes:
            return pushText(skip(number(4)));
        case BinUnicode8:
        case BinBytes8:
        case ByteArray8:
            return pushText(skip(number(8)));
        case Unicode:
            return pushText(line()); // its escapes stay as written

        case EmptyList:
        case EmptyTuple:
        case EmptySet:
            return push({.kind = Kind::Sequence});
        case EmptyDict:
            return push({.kind = Kind::Dictionary});
        case List:
        case Tuple:
        case FrozenSet:
            return collect(Kind::Sequence, popMark());
        case Dict:
            return collect(Kind::Dictionary, popMark());
        case Tuple1:
            return collect(Kind::Sequence, lastItems(1));
        case Tuple2:
            return collect(Kind::Sequence, lastItems(2));
        case Tuple3:
            return collect(Kind::Sequence, lastItems(3));
        case Append:
            return extend(Kind::Sequence, lastItems(1));
        case Appends:
        case AddItems:
            return extend(Kind::Sequence, popMark());
        case SetItem:
            return extend(Kind::Dictionary, lastItems(2));
        case SetItems:
            return extend(Kind::Dictionary, popMark());

        case Memoize:
            return memo_.push_back(top());
        case BinPut:
            return remember(number(1));
        case LongBinPut:
            return remember(number(4));
        case Put:
            return remember(decimal());
        case BinGet:
            return recall(number(1));
        case LongBinGet:
            return recall(number(4));
        case Get:
            return recall(decimal());
        default:
            refuse(static_cast<std::uint8_t>(opcode));
        }
    }

    [[noreturn]] void damaged(std::string_view what) const {
        throw InputError({}, fmt::format("is damaged, or is no pickle: {} at byte {}", what,
                                         formatExact(static_cast<std::int64_t>(opcodeAt_))));
    }

    [[noreturn]] void refuse(std::uint8_t opcode) const {
        for (const auto& [code, name] : opcodesThatRunCode)
            if (code == opcode)
                throw InputError({}, fmt::format("was refused: its opcode {} at byte {} would import or execute Python "
                                                 "code, and a memory snapshot holds only data",
                                                 name, formatExact(static_cast<std::int64_t>(opcodeAt_))));
        damaged(fmt::format("unknown opcode 0x{:02x}", opcode));
    }

    static void checkProtocol(std::uint64_t protocol) {
        if (protocol > newestProtocol)
            throw InputError({},
                             fmt::format("uses pickle protocol {}; the newest known is {}", protocol, newestProtocol));
    }

    void checkMemory() const {
        const std::size_t values = pickle_.items_.size() + stack_.size() + memo_.size() + marks_.size();
        if (pickle_.nodes_.size() * sizeof(Node) + values * sizeof(Value) >
            memoryForAnyFile + mostMemoryPerByte * position_)
            throw InputError({}, "is not a memory snapshot: it holds far more values than one of its size could");
    }

    void need(std::uint64_t count) const {
        if (count > bytes_.size() - position_)
            throw InputError({}, fmt::format("is cut off: it ends after {} bytes, in the middle of its data; "
                                             "it was not written or copied to the end",
                                             formatExact(static_cast<std::int64_t>(bytes_.size()))));
    }

    std::string_view skip(std::uint64_t count) {
        need(count);
        position_ += count;
        return {bytes_.data() + position_ - count, count};
    }

    /// Unsigned and little-endian.
    std::uint64_t number(std::size_t size) {
        need(size);
        std::uint64_t value = 0;
        for (std::size_t index = 0; index < size; ++index)
            value |= std::uint64_t{static_cast<std::uint8_t>(bytes_[position_++])} << (8 * index);
        return value;
    }

    std::string_view line() {
        const std::string_view text = skip(std::min(bytes_.find('\n', position_), bytes_.size()) - position_);
        skip(1);
        return text;
    }

    std::int64_t decimal() {
        const std::string_view text = line();
        std::int64_t value = 0;
        if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc())
            damaged("a number that cannot be read");
        return value;
    }

    void push(const Node& node) {
        stack_.push_back(static_cast<Value>(pickle_.nodes_.size()));
        pickle_.nodes_.push_back(node);
    }

    void pushInteger(std::int64_t value) {
        if (value >= 0 && value < inlineFlag)
            stack_.push_back(static_cast<Value>(static_cast<std::uint32_t>(value) | inlineFlag));
        else
            push({.payload = value, .kind = Kind::Integer});
    }

    void pushLong(std::uint64_t size) {
        if (size > sizeof(std::int64_t)) {
            skip(size);
            return push({.kind = Kind::Other});
        }
        const std::uint64_t unusedBits = size == 0 ? 0 : 64 - 8 * size;
        pushInteger(static_cast<std::int64_t>(number(size) << unusedBits) >> unusedBits);
    }

    void pushText(std::string_view text) {
        push({text.data() - bytes_.data(), static_cast<std::uint32_t>(text.size()), Kind::Text});
    }

    /// Where the topmost values begin. None may lie under an open mark.
    [[nodiscard]] std::size_t lastItems(std::size_t count) const {
        if (stack_.size() < count + (marks_.empty() ? 0 : marks_.back()))
            damaged("a missing value");
        return stack_.size() - count;
    }

    [[nodiscard]] Value top() const { return stack_[lastItems(1)]; }

    std::size_t popMark() {
        if (marks_.empty())
            damaged("a missing mark");
        const std::size_t first = marks_.back();
        marks_.pop_back();
        return first;
    }

    void collect(Kind kind, std::size_t first) {
        Node container{.kind = kind};
        moveItems(container, first);
        push(container);
    }

    void extend(Kind kind, std::size_t first) {
        if (first <= (marks_.empty() ? 0 : marks_.back()))
            damaged("a missing container");
        const Value container = stack_[first - 1];
        if (pickle_.kind(container) != kind)
            damaged("items added to something that cannot hold them");
        moveItems(pickle_.nodes_[identity(container)], first);
    }

    /// A container that is filled a second time moves to a place with room to double, which keeps the copying linear.
    void moveItems(Node& container, std::size_t first) {
        std::vector<Value>& items = pickle_.items_;
        const std::size_t held = container.count;
        const std::size_t count = held + stack_.size() - first;
        if (container.kind == Kind::Dictionary && count % 2 != 0)
            damaged("a key without a value");
        if (count > (container.hasSpareRoom ? std::bit_ceil(held) : held)) {
            const auto place = static_cast<std::int64_t>(items.size());
            container.hasSpareRoom = held > 0;
            items.resize(place + (container.hasSpareRoom ? std::bit_ceil(count) : count));
            std::copy_n(items.data() + container.payload, held, items.data() + place);
            container.payload = place;
        }
        std::copy_n(stack_.data() + first, count - held, items.data() + container.payload + held);
        container.count = static_cast<std::uint32_t>(count);
        stack_.resize(first);
    }

    void remember(std::uint64_t slot) {
        if (slot > position_) // slots are numbered in order, so this bounds the memo by the file
            damaged("a reference that is numbered out of order");
        if (slot >= memo_.size())
            memo_.resize(slot + 1, unset);
        memo_[slot] = top();
    }

    void recall(std::uint64_t slot) {
        if (slot >= memo_.size() || memo_[slot] == unset)
            damaged("a reference to nothing");
        stack_.push_back(memo_[slot]);
    }

    Pickle& pickle_;
    std::string_view bytes_;
    std::size_t position_ = 0;
    std::size_t opcodeAt_ = 0;
    std::vector<Value> stack_;
    std::vector<std::uint32_t> marks_;
    std::vector<Value> memo_;
};

Pickle::Pickle(std::string bytes, const ProgressHook& progress) : bytes_(std::move(bytes)) {
    if (bytes_.size() > inlineFlag)
        throw InputError({}, "is larger than 2 GiB");
    root_ = Machine(*this).run(progress);
}

} // namespace headroom::own_run
