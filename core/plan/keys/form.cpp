#include "core/plan/keys/form.h"

#include "core/base/error.h"
#include "core/base/json_text.h"
#include "core/base/size_text.h"
#include "core/base/spelling.h"
#include "core/base/words.h"

#include <nlohmann/json.hpp>

#include <algorithm>

namespace headroom {
namespace {

bool isLiteralWord(std::string_view word) {
    return word == "null" || word == "true" || word == "false" ||
           word.find_first_not_of("0123456789") == std::string_view::npos;
}

std::string jsonOfWord(std::string_view word) {
    return isLiteralWord(word) ? std::string(word) : '"' + std::string(word) + '"';
}

bool wordMatches(std::string_view word, const Json& value) {
    if (!isLiteralWord(word))
        return value.is_string() && lowerCase(value.get_ref<const std::string&>()) == lowerCase(word);
    if (value.is_number())
        return parseNumber(word) == value.get<double>();
    return value.is_primitive() && value.dump() == word;
}

/// What pydantic would make of text where it wants a number or a truth value.
Json unquoted(const std::string& text) {
    const std::string word = lowerCase(text);
    if (word == "true" || word == "yes" || word == "on")
        return true;
    if (word == "false" || word == "no" || word == "off")
        return false;
    const auto number = parseNumber(text);
    return number ? Json(*number) : Json(text);
}

JsonValue objectOrAbsent(const JsonValue& value) {
    return value.isSet() && value.json()->is_object() ? value : JsonValue(nullptr, value.key());
}

template <class Value>
void noteRange(KeyRecord& record, Range<Value> range) {
    record.setting.minimum = static_cast<double>(range.lowest);
    record.setting.maximum = static_cast<double>(range.highest);
}

template <class Value>
void noteDefault(KeyRecord& record, const Value& fallback) {
    record.setting.defaultJson = compactJson(Json(fallback));
    record.nullable = false;
}

[[noreturn]] void refuseWord(const JsonValue& value, std::string_view unsupported,
                             const std::vector<std::string_view>& offered) {
    std::vector<std::string> quoted;
    quoted.reserve(offered.size());
    for (const std::string_view word : offered)
        quoted.push_back(jsonOfWord(word));
    for (const std::string_view word : splitWords(unsupported))
        if (wordMatches(word, *value.json()))
            value.fail(quoteJson(*value.json()) + " is not supported; use " + listAlternatives(quoted));
    const std::string hint =
        value.json()->is_string() ? didYouMean(value.text(), {offered.begin(), offered.end()}) : "";
    value.fail("must be " + listAlternatives(quoted) + ", not " + quoteJson(*value.json()) + hint);
}

} // namespace

std::vector<std::string_view> splitWords(std::string_view text) {
    return piecesOf(text, ' ');
}

Form::Form(const JsonValue& object, SettingGroup group, KeyLog* log)
    : reader_(log != nullptr ? objectOrAbsent(object) : object), group_(group), log_(log) {}

void Form::attemptCall(void (*call)(void*), void* target) const {
    try {
        call(target);
    } catch (const InputError&) {
        if (log_ == nullptr)
            throw;
    }
}

std::string_view Form::pathWithin(const KeyPath& inner) const {
    if (key().empty())
        return inner.path;
    if (!KeyPath{key()}.encloses(inner))
        throw std::logic_error(inner.text() + " is not a key of " + key());
    return inner.path.substr(key().size() + 1);
}

Key Form::named(const KeyPath& inner, Key about) const {
    about.name = pathWithin(inner);
    return about;
}

KeyRecord* Form::record(const Key& key, SettingType type) {
    if (log_ == nullptr)
        return nullptr;
    const JsonValue value = peek(key.name);
    return &log_->records.emplace_back(KeyRecord{.setting = {.key = value.key(),
                                                             .group = key.group.value_or(group_),
                                                             .type = type,
                                                             .label = std::string(key.label),
                                                             .help = std::string(key.help),
                                                             .frameworkName = std::string(key.frameworkName),
                                                             .defaultJson = "null",
                                                             .advanced = key.advanced},
                                                 .alsoAccepts = std::string(key.alsoAccepts),
                                                 .applies = key.applies && on_,
                                                 .written = value.json() != nullptr,
                                                 .nullable = true,
                                                 .foreign = foreign_,
                                                 .isAlwaysCompared = key.isAlwaysCompared});
}

template <class Value, class Getter>
std::optional<Value> Form::read(const Key& key, bool nullable, Getter getter) {
    const JsonValue value = reader_[key.name];
    std::optional<Value> result;
    if (value.json() == nullptr || (value.json()->is_null() && (nullable || foreign_)) || isAuto(key.name))
        return result;
    attempt([&] {
        if (foreign_ && value.json()->is_string() && std::is_arithmetic_v<Value>) {
            const Json plain = unquoted(value.text());
            result = getter(JsonValue(&plain, value.key()));
        } else {
            result = getter(value);
        }
    });
    return result;
}

bool Form::flag(const Key& key, bool fallback) {
    if (KeyRecord* entry = record(key, SettingType::Boolean))
        noteDefault(*entry, fallback);
    const auto getter = [this](const JsonValue& value) {
        return foreign_ && value.json()->is_number() ? value.integer({0, 1}) == 1 : value.boolean();
    };
    return read<bool>(key, false, getter).value_or(fallback);
}

std::int64_t Form::integer(const Key& key, std::int64_t fallback, Range<std::int64_t> range) {
    if (KeyRecord* entry = record(key, SettingType::Integer)) {
        noteDefault(*entry, fallback);
        noteRange(*entry, range);
    }
    return read<std::int64_t>(key, false, [&](const JsonValue& value) { return value.integer(range); })
        .value_or(fallback);
}

double Form::number(const Key& key, double fallback, Range<double> range) {
    if (KeyRecord* entry = record(key, SettingType::Number)) {
        noteDefault(*entry, fallback);
        noteRange(*entry, range);
    }
    return read<double>(key, false, [&](const JsonValue& value) { return value.number(range); }).value_or(fallback);
}

std::optional<std::int64_t> Form::optionalInteger(const Key& key, Range<std::int64_t> range) {
    if (KeyRecord* entry = record(key, SettingType::Integer))
        noteRange(*entry, range);
    return read<std::int64_t>(key, true, [&](const JsonValue& value) { return value.integer(range); });
}

std::optional<double> Form::optionalNumber(const Key& key, Range<double> range) {
    if (KeyRecord* entry = record(key, SettingType::Number))
        noteRange(*entry, range);
    return read<double>(key, true, [&](const JsonValue& value) { return value.number(range); });
}

std::optional<double> Form::optionalQuotedNumber(const Key& key, Range<double> range) {
    if (KeyRecord* entry = record(key, SettingType::Number))
        noteRange(*entry, range);
    return read<double>(key, true, [&](const JsonValue& value) {
        const Json plain = value.json()->is_string() ? unquoted(value.text()) : *value.json();
        return JsonValue(&plain, value.key()).number(range);
    });
}

std::optional<Bytes> Form::optionalSize(const Key& key, Range<Bytes> range) {
    if (KeyRecord* entry = record(key, SettingType::Size))
        noteRange(*entry, Range<std::int64_t>{range.lowest.count(), range.highest.count()});
    return read<Bytes>(key, true, [&](const JsonValue& value) { return value.size(range); });
}

std::optional<std::string> Form::optionalText(const Key& key) {
    record(key, SettingType::Text);
    return read<std::string>(key, true, [](const JsonValue& value) { return value.text(); });
}

std::vector<std::string> Form::textList(const Key& key, const std::vector<std::string>& fallback) {
    if (KeyRecord* entry = record(key, SettingType::TextList))
        noteDefault(*entry, fallback);
    const auto getter = [](const JsonValue& value) {
        std::vector<std::string> texts;
        for (const JsonValue& item : value.items())
            texts.push_back(item.text());
        return texts;
    };
    return read<std::vector<std::string>>(key, false, getter).value_or(fallback);
}

const Json* Form::optionalObject(const Key& key) {
    record(key, SettingType::Object);
    return read<const Json*>(key, true, [](const JsonValue& value) { return &value.object(); }).value_or(nullptr);
}

std::size_t Form::chooseWord(const Key& key, std::size_t fallback, const std::vector<Word>& words) {
    if (KeyRecord* entry = record(key, SettingType::Choice)) {
        entry->nullable = false;
        if (fallback < words.size())
            entry->setting.defaultJson = jsonOfWord(words[fallback].word);
        for (const Word& word : words) {
            entry->acceptedJson.push_back(jsonOfWord(word.word));
            if (!word.label.empty())
                entry->setting.choices.push_back({jsonOfWord(word.word), std::string(word.label)});
        }
    }
    const auto getter = [&](const JsonValue& value) {
        std::vector<std::string_view> offered;
        for (std::size_t index = 0; index < words.size(); ++index) {
            if (wordMatches(words[index].word, *value.json()))
                return index;
            if (!words[index].label.empty())
                offered.push_back(words[index].word);
        }
        refuseWord(value, key.unsupported, offered);
    };
    return read<std::size_t>(key, false, getter).value_or(fallback);
}

void Form::noteChosen(const Word& word) {
    log_->records.back().setting.chosen = {jsonOfWord(word.word), std::string(word.label)};
}

Form Form::child(const Key& key, const JsonValue& value) const {
    Form form(value, key.group.value_or(group_), log_);
    form.on_ = on_ && key.applies;
    form.foreign_ = foreign_;
    return form;
}

Form Form::section(const Key& key) {
    if (KeyRecord* entry = record(key, SettingType::Object))
        entry->isSection = true;
    const JsonValue value = reader_[key.name];
    return child(key, isAuto(key.name) ? objectOrAbsent(value) : value);
}

Form Form::emptySection(const Key& key) {
    return child(key, JsonValue(nullptr, reader_[key.name].key()));
}

Form Form::feature(const Key& key) {
    if (KeyRecord* entry = record(key, SettingType::Boolean)) {
        entry->setting.defaultJson = "false";
        entry->isSection = true;
    }
    const auto getter = [](const JsonValue& value) {
        if (!value.json()->is_object() && !value.json()->is_boolean())
            value.expected("true, false or an object");
        return value.json()->is_object() || value.boolean();
    };
    const bool wanted = read<bool>(key, true, getter).value_or(false);
    Form form = child(key, objectOrAbsent(peek(key.name)));
    form.on_ = form.on_ && wanted;
    return form;
}

std::vector<Form> Form::list(const Key& key) {
    if (KeyRecord* entry = record(key, SettingType::Object))
        entry->isList = true;
    if (log_ != nullptr && log_->wantsListItems)
        return {child(key, peek(key.name)["*"])};
    const auto getter = [&](const JsonValue& value) {
        std::vector<Form> forms;
        for (const JsonValue& item : value.items())
            forms.push_back(child(key, item));
        return forms;
    };
    return read<std::vector<Form>>(key, true, getter).value_or(std::vector<Form>());
}

Form Form::foreignSection(const Key& key) {
    if (KeyRecord* entry = record(key, SettingType::Object))
        entry->setting.defaultJson = "{}";
    Form form = child(key, reader_[key.name]);
    form.foreign_ = true;
    return form;
}

void Form::ignore(std::string_view namesWithSpacesBetween) {
    for (const std::string_view name : splitWords(namesWithSpacesBetween))
        reader_[name];
}

void Form::unsupported(std::string_view name, std::string_view what) {
    const JsonValue value = reader_[name];
    if (!has(name))
        return;
    const Json& json = *value.json();
    if ((foreign_ && json.is_string() ? unquoted(value.text()) : json) != false)
        refuse(name, std::string(what) + " is not supported; remove " + quoteJson(json) + " to plan without it");
}

void Form::finish() const {
    if (log_ == nullptr)
        reader_.finish();
}

void Form::refuse(std::string_view name, const std::string& cause) const {
    if (log_ == nullptr)
        (name.empty() ? reader_.value() : peek(name)).fail(cause);
}

bool Form::has(std::string_view name) const {
    return peek(name).isSet() && !isAuto(name);
}

bool Form::isAuto(std::string_view name) const {
    if (!foreign_)
        return false;
    const JsonValue value = peek(name);
    return value.isSet() && wordMatches("auto", *value.json());
}

} // namespace headroom
