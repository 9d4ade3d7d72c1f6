#pragma once

#include "core/base/json_reader.h"
#include "core/plan/keys/plan_key.h"
#include "core/plan/settings.h"

#include <algorithm>

namespace headroom {

/// Everything about a plan key but its type and default, which the Form call gives. Texts are literals.
struct Key {
    std::string_view name;  ///< left out where the Form call takes a PlanKey
    std::string_view label; ///< empty: the window has no field for it
    std::string_view help;  ///< what it does to memory
    std::string_view frameworkName;
    std::optional<SettingGroup> group; ///< unset: the form's
    bool advanced = false;
    bool applies = true;          ///< false: read and checked, but without effect in this plan, so not offered
    std::string_view unsupported; ///< words of a choice that exist but are not modelled, with spaces between
    std::string_view alsoAccepts; ///< a JSON Schema for a further form of the value, which the caller reads itself
    bool isAlwaysCompared =
        false; ///< an export must keep it although the window has no field for it, or it is an object
};

/// A key as its Form call declared it.
struct KeyRecord {
    Setting setting;
    std::vector<std::string> acceptedJson; ///< every value of a choice, offered or not
    std::string alsoAccepts;
    bool applies = true;
    bool written = false;
    bool nullable = false;
    bool foreign = false; ///< inside a framework's own config
    bool isList = false;
    bool isSection = false;
    bool isAlwaysCompared = false;
};

struct KeyLog {
    std::vector<KeyRecord> records;
    bool wantsListItems = false; ///< each list then has one empty item, named "*"
};

/// One object of a plan. Each call declares a key and returns its value, so that the code that reads a plan is also
/// the source of the window's settings and of the JSON Schema. Declare every key on every call, and use Key::applies.
///
/// Without a log, bad values throw InputError. With one, nothing throws: bad values give their fallbacks.
class Form {
public:
    Form(const JsonValue& object, SettingGroup group, KeyLog* log);

    bool flag(const Key& key, bool fallback);
    std::int64_t integer(const Key& key, std::int64_t fallback, Range<std::int64_t> range);
    double number(const Key& key, double fallback, Range<double> range);
    std::optional<std::int64_t> optionalInteger(const Key& key, Range<std::int64_t> range);
    std::optional<double> optionalNumber(const Key& key, Range<double> range);
    /// For numbers that people also write as text, such as "8.6".
    std::optional<double> optionalQuotedNumber(const Key& key, Range<double> range);
    std::optional<Bytes> optionalSize(const Key& key, Range<Bytes> range);
    std::optional<std::string> optionalText(const Key& key);
    std::vector<std::string> textList(const Key& key, const std::vector<std::string>& fallback);
    /// Any object; null if omitted.
    const Json* optionalObject(const Key& key);

    template <class Value>
    Value choice(const Key& key, const std::type_identity_t<Value>& fallback,
                 const std::vector<Choice<Value>>& choices) {
        std::vector<Word> words;
        words.reserve(choices.size());
        std::size_t fallbackIndex = choices.size();
        for (const Choice<Value>& choice : choices) {
            if (fallbackIndex == choices.size() && choice.value == fallback)
                fallbackIndex = words.size();
            words.push_back({choice.word, choice.label});
        }
        const std::size_t index = chooseWord(key, fallbackIndex, words);
        if (isDescribing() && index < choices.size() && peek(key.name).json() != nullptr && !isAuto(key.name)) {
            auto offered = choices.begin() + static_cast<std::ptrdiff_t>(index);
            if (offered->label.empty())
                offered = std::find_if(choices.begin(), choices.end(), [&](const Choice<Value>& each) {
                    return !each.label.empty() && each.value == choices[index].value;
                });
            if (offered != choices.end())
                noteChosen({offered->word, offered->label});
        }
        return index < choices.size() ? choices[index].value : fallback;
    }

    /// A nested object, which may be omitted. Call finish() on it.
    Form section(const Key& key);
    /// A section whose written value the caller has read in another way, so that its keys take their defaults.
    Form emptySection(const Key& key);
    /// A feature that is off (omitted, null or false), on (true), or on with options (an object). See isOn().
    Form feature(const Key& key);
    /// A list of objects.
    std::vector<Form> list(const Key& key);
    /// A framework's own config, read as Python reads it: "auto" is the default, and numbers may be quoted.
    Form foreignSection(const Key& key);

    // The same calls for a typed key, which compile only if the key has that type. The calls above are for keys that
    // no other code refers to, and for those that take several forms.
    bool flag(const PlanKey<bool>& key, const Key& about, bool fallback) { return flag(named(key, about), fallback); }
    std::int64_t integer(const PlanKey<std::int64_t>& key, const Key& about, std::int64_t fallback,
                         Range<std::int64_t> range) {
        return integer(named(key, about), fallback, range);
    }
    double number(const PlanKey<double>& key, const Key& about, double fallback, Range<double> range) {
        return number(named(key, about), fallback, range);
    }
    std::optional<std::int64_t> optionalInteger(const PlanKey<std::int64_t>& key, const Key& about,
                                                Range<std::int64_t> range) {
        return optionalInteger(named(key, about), range);
    }
    std::optional<double> optionalNumber(const PlanKey<double>& key, const Key& about, Range<double> range) {
        return optionalNumber(named(key, about), range);
    }
    std::optional<Bytes> optionalSize(const PlanKey<Bytes>& key, const Key& about, Range<Bytes> range) {
        return optionalSize(named(key, about), range);
    }
    std::optional<std::string> optionalText(const PlanKey<std::string>& key, const Key& about) {
        return optionalText(named(key, about));
    }
    std::vector<std::string> textList(const PlanKey<std::vector<std::string>>& key, const Key& about,
                                      const std::vector<std::string>& fallback) {
        return textList(named(key, about), fallback);
    }
    const Json* optionalObject(const PlanKey<Json>& key, const Key& about) { return optionalObject(named(key, about)); }
    template <class Value>
    Value choice(const PlanKey<Value>& key, const Key& about, const std::type_identity_t<Value>& fallback) {
        return choice<Value>(named(key, about), fallback, {key.choices.begin(), key.choices.end()});
    }
    /// For number types, whose choices several keys share.
    template <class Value>
    Value choice(const PlanKey<Value>& key, const Key& about, const std::type_identity_t<Value>& fallback,
                 const std::vector<Choice<Value>>& choices) {
        return choice<Value>(named(key, about), fallback, choices);
    }
    Form section(const PlanKey<Json>& key, const Key& about) { return section(named(key, about)); }
    Form foreignSection(const PlanKey<Json>& key, const Key& about) { return foreignSection(named(key, about)); }
    std::vector<Form> list(const PlanKey<Json>& key, const Key& about) { return list(named(key, about)); }
    Form feature(const PlanKey<OnOrOptions>& key, const Key& about) { return feature(named(key, about)); }
    void refuse(const KeyPath& key, const std::string& cause) const { refuse(pathWithin(key), cause); }
    [[nodiscard]] JsonValue peek(const KeyPath& key) const { return peek(pathWithin(key)); }
    [[nodiscard]] bool has(const KeyPath& key) const { return has(pathWithin(key)); }

    /// Keys that are valid here but have no bearing on memory.
    void ignore(std::string_view namesWithSpacesBetween);
    /// A key that is known but not modelled: refused if it is set to anything but false.
    void unsupported(std::string_view name, std::string_view what);
    /// Refuses the keys that were not declared. Call it before checks that span keys, so that slips are named first.
    void finish() const;
    /// Throws InputError for a key of this form, unless there is a log.
    void refuse(std::string_view name, const std::string& cause) const;

    /// Runs code that may throw InputError. With a log, the error is dropped.
    template <class Function>
    void attempt(Function function) const {
        attemptCall([](void* target) { (*static_cast<Function*>(target))(); }, &function);
    }

    /// Looks at a value without declaring its key.
    [[nodiscard]] JsonValue peek(std::string_view name) const { return reader_.value()[name]; }
    /// Written, and as neither null nor a foreign "auto".
    [[nodiscard]] bool has(std::string_view name) const;
    [[nodiscard]] bool isAuto(std::string_view name) const;
    [[nodiscard]] bool isOn() const { return on_; }
    [[nodiscard]] const std::string& key() const { return reader_.value().key(); }
    /// Whether there is a log.
    [[nodiscard]] bool isDescribing() const { return log_ != nullptr; }

private:
    struct Word {
        std::string_view word;
        std::string_view label;
    };

    /// Throws std::logic_error unless the key lies in this form's object.
    [[nodiscard]] std::string_view pathWithin(const KeyPath& inner) const;
    [[nodiscard]] Key named(const KeyPath& inner, Key about) const;
    std::size_t chooseWord(const Key& key, std::size_t fallback, const std::vector<Word>& words);
    void noteChosen(const Word& word);
    [[nodiscard]] Form child(const Key& key, const JsonValue& value) const;
    KeyRecord* record(const Key& key, SettingType type);
    void attemptCall(void (*call)(void*), void* target) const;
    template <class Value, class Getter>
    std::optional<Value> read(const Key& key, bool nullable, Getter getter);

    ObjectReader reader_;
    SettingGroup group_;
    KeyLog* log_;
    bool on_ = true;
    bool foreign_ = false;
};

/// The words of a literal, split at spaces.
std::vector<std::string_view> splitWords(std::string_view text);

} // namespace headroom
