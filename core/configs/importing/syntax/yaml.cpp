#include "core/base/json_text.h"
#include "core/base/words.h"
#include "core/configs/importing/syntax/parsers.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>
#include <yaml.h>

#include <map>
#include <new>
#include <set>

namespace headroom {
namespace {

std::string textOfYaml(const yaml_char_t* characters) {
    return characters != nullptr ? reinterpret_cast<const char*>(characters) : "";
}

void markBorrowed(ConfigNode& node) {
    node.isBorrowed = true;
    for (ConfigNode& child : node.children)
        markBorrowed(child);
}

class YamlBuilder {
public:
    explicit YamlBuilder(std::string_view text) : text_(text), lines_(text) {
        if (yaml_parser_initialize(&parser_) == 0)
            throw std::bad_alloc();
        yaml_parser_set_input_string(&parser_, reinterpret_cast<const unsigned char*>(text.data()), text.size());
    }
    YamlBuilder(const YamlBuilder&) = delete;
    YamlBuilder& operator=(const YamlBuilder&) = delete;
    ~YamlBuilder() {
        yaml_event_delete(&event_);
        yaml_parser_delete(&parser_);
    }

    ConfigNode document() {
        ConfigNode root;
        for (next(); event_.type != YAML_STREAM_END_EVENT; next()) {
            if (event_.type != YAML_DOCUMENT_START_EVENT)
                continue;
            next();
            ConfigNode found = node(0);
            if (!found.isNull() && !root.isNull())
                failAtLine(found.line, "a second YAML document starts here; keep one in a file");
            if (!found.isNull())
                root = std::move(found);
        }
        return root;
    }

private:
    void next() {
        yaml_event_delete(&event_);
        if (yaml_parser_parse(&parser_, &event_) != 0)
            return;
        const int line = parser_.error == YAML_READER_ERROR ? lines_.lineAt(parser_.problem_offset)
                                                            : static_cast<int>(parser_.problem_mark.line) + 1;
        const std::size_t offset = offsetOf(parser_.problem_mark);
        std::string cause = offset < text_.size() && text_[offset] == '\t' ? "it is indented with a tab; use spaces"
                            : parser_.problem != nullptr                   ? parser_.problem
                                                                           : "it cannot be read";
        if (parser_.context != nullptr && parser_.context_mark.line != parser_.problem_mark.line)
            cause += fmt::format(" ({} on line {})", parser_.context, parser_.context_mark.line + 1);
        failAtLine(line, "not valid YAML: " + cause);
    }

    [[nodiscard]] std::size_t offsetOf(const yaml_mark_t& mark) const {
        return lines_.offsetOf(mark.line, mark.column);
    }

    /// Counts what a copy of the node costs, so that aliases cannot blow a small file up.
    void charge(const ConfigNode& node, int depth, int line) {
        values_ += 1 + (node.text.size() + node.key.size()) / 64;
        if (const std::optional<std::string> excess = excessOf(depth, values_))
            failAtLine(line, *excess);
        for (const ConfigNode& child : node.children)
            charge(child, depth + 1, line);
    }

    ConfigNode alias(const ConfigNode& place, int depth) {
        const std::string name = textOfYaml(event_.data.alias.anchor);
        const auto found = anchors_.find(name);
        if (found == anchors_.end())
            failAtLine(place.line, fmt::format("the alias {} has no anchor before it", quoteJson(name)));
        charge(found->second, depth, place.line);
        ConfigNode copy = found->second;
        markBorrowed(copy);
        copy.isBorrowed = copy.isBlock = false;
        copy.begin = place.begin;
        copy.end = place.end;
        return copy;
    }

    void readMembers(ConfigNode& map, int depth) {
        std::vector<ConfigNode> merged;
        for (next(); event_.type != YAML_MAPPING_END_EVENT; next()) {
            const ConfigNode key = node(depth + 1);
            if (key.kind != ConfigNode::Kind::Scalar)
                failAtLine(
                    key.line,
                    "a key must be a word, not a list or a map; is this a template that is still to be filled in?");
            next();
            ConfigNode child = node(depth + 1);
            map.end = child.end;
            child.key = key.text;
            child.keyBegin = key.begin;
            child.line = key.line;
            if (key.text != "<<" || key.isQuoted)
                map.children.push_back(std::move(child));
            else if (child.kind == ConfigNode::Kind::List)
                merged.insert(merged.end(), child.children.begin(), child.children.end());
            else
                merged.push_back(std::move(child));
        }
        refuseRepeatedKeys(map);
        std::set<std::string> present;
        for (const ConfigNode& child : map.children)
            present.insert(child.key);
        for (ConfigNode& other : merged) {
            if (other.kind != ConfigNode::Kind::Map)
                failAtLine(other.line, "only a map can be merged with <<");
            markBorrowed(other);
            for (ConfigNode& child : other.children)
                if (present.insert(child.key).second)
                    map.children.push_back(std::move(child));
        }
    }

    ConfigNode node(int depth) {
        ConfigNode made{.line = static_cast<int>(event_.start_mark.line) + 1,
                        .begin = offsetOf(event_.start_mark),
                        .end = offsetOf(event_.end_mark)};
        charge(made, depth, made.line);
        std::string anchor;
        if (event_.type == YAML_ALIAS_EVENT)
            return alias(made, depth);
        if (event_.type == YAML_SCALAR_EVENT) {
            anchor = textOfYaml(event_.data.scalar.anchor);
            made.text = textOfYaml(event_.data.scalar.value);
            made.isQuoted = event_.data.scalar.style != YAML_PLAIN_SCALAR_STYLE;
        } else if (event_.type == YAML_MAPPING_START_EVENT) {
            anchor = textOfYaml(event_.data.mapping_start.anchor);
            made.kind = ConfigNode::Kind::Map;
            made.isBlock = event_.data.mapping_start.style == YAML_BLOCK_MAPPING_STYLE;
            readMembers(made, depth);
        } else {
            anchor = textOfYaml(event_.data.sequence_start.anchor);
            made.kind = ConfigNode::Kind::List;
            made.isBlock = event_.data.sequence_start.style == YAML_BLOCK_SEQUENCE_STYLE;
            for (next(); event_.type != YAML_SEQUENCE_END_EVENT; next())
                made.end = made.children.emplace_back(node(depth + 1)).end;
        }
        if (!made.isBlock)
            made.end = offsetOf(event_.end_mark);
        if (!anchor.empty()) {
            charge(made, depth, made.line);
            anchors_[anchor] = made;
        }
        return made;
    }

    std::string_view text_;
    LineTable lines_;
    yaml_parser_t parser_{};
    yaml_event_t event_{};
    std::map<std::string, ConfigNode> anchors_;
    std::size_t values_ = 0;
};

} // namespace

ConfigNode parseYaml(std::string_view text) {
    return YamlBuilder(text).document();
}

} // namespace headroom
