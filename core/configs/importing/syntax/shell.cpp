#include "core/configs/importing/syntax/shell.h"

#include "core/base/size_text.h"
#include "core/base/words.h"
#include "core/configs/importing/syntax/config_node.h"
#include "core/configs/importing/syntax/shell_scopes.h"
#include "core/configs/importing/syntax/shell_words.h"
#include "core/configs/importing/syntax/slurm_options.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace headroom {
namespace {

/// Of the ((…)) that the text starts with; zero if those brackets open two subshells.
std::size_t lengthOfArithmetic(std::string_view text) {
    constexpr std::size_t longest = 400;
    int depth = 2;
    for (std::size_t at = 2; text.starts_with("((") && at < std::min(text.size(), longest); ++at) {
        depth += text[at] == '(' ? 1 : text[at] == ')' ? -1 : 0;
        if (depth == 1)
            return text.substr(at).starts_with("))") ? at + 2 : 0;
    }
    return 0;
}

constexpr std::string_view declarations = "export local readonly declare";

class ScriptReader : WordReader {
public:
    ScriptReader(std::string_view text, ShellState& state) : WordReader(text, state, 1), scopes_(state.variables) {}

    ShellScript read() && {
        if (trimmed(text_).starts_with('#')) // a command's first line may be all that was commented out
            cutAbove_ = findCut(
                {.after = text_, .mark = continuationMark(state_.dialect), .kind = CommandEnding::Kind::NoArguments});
        while (!atEnd())
            readPart();
        endCommand();
        // Something that is not understood may call them.
        for (const auto& [name, function] : functions_)
            if (!function.wasCalled)
                script_.commands.insert(script_.commands.end(), function.commands.begin(), function.commands.end());
        return std::move(script_);
    }

private:
    using Block = ShellScopes::Block;

    struct Function {
        std::size_t begin = 0; ///< of its body
        int line = 1;
        std::vector<ShellCommand> commands; ///< with the values that held where it is defined
        bool wasCalled = false;
    };

    /// Where the command at hand stands in the text.
    struct Written {
        std::size_t begin = 0; ///< of its first line
        std::size_t end = 0;
        int lastLine = 1;
    };

    void readPart() {
        if (skipContinuation())
            return;
        const bool isWord = !atAnyOf(" \t#\n;&|()") && !atSpoiltContinuation();
        if (isWord && !written_)
            written_ = Written{at_ == 0 ? 0 : text_.rfind('\n', at_ - 1) + 1};
        if (atAnyOf(" \t") || atSpoiltContinuation())
            take();
        else if (peek() == '#')
            readSlurmOption(take(rest().find('\n')), line_, script_, state_.variables);
        else if (atAnyOf("<>"))
            readRedirection();
        else if (const std::size_t length = lengthOfArithmetic(rest()))
            readArithmetic(std::string(take(length)));
        else if (startsFunctionBody())
            defineFunction();
        else if (atAnyOf("\n;&|()"))
            readOperator();
        else if (!readAssignment())
            addWord();
        if (isWord && written_)
            written_ = Written{written_->begin, at_, line_};
        if (scopes_.depth() > deepestConfigNesting)
            failAtLine(line_, "its blocks are nested too deeply");
        if (state_.expandedBytes > mostExpandedBytes || script_.commands.size() > 20'000)
            failAtLine(line_, "it is far longer than any launch script, with its variables and functions expanded");
    }

    void readRedirection() {
        ShellWords& words = command_.words;
        if (!words.empty() && words.back().end == at_ && isAmong(words.back().text, "1 2")) {
            words.pop_back();
            command_.end = endBefore_;
        }
        std::string symbol;
        while (atAnyOf("<>&-"))
            symbol += take();
        while (atAnyOf(" \t"))
            take();
        const std::string target = asOneWord(readWord(false)).text;
        if (symbol == "<<" || symbol == "<<-")
            documentEnd_ = target;
        else if (symbol == ">")
            output_ = target;
    }

    void readHereDocument() {
        const int line = line_;
        std::string body;
        while (!atEnd()) {
            const std::string_view row = take(std::min(rest().find('\n'), rest().size() - 1) + 1);
            if (trimmed(row) == documentEnd_)
                break;
            body += row;
        }
        if (!output_.empty())
            script_.writtenFiles[output_] = WordReader(body, state_, line).expandedText();
        documentEnd_.clear();
    }

    ShellWords readArray() {
        const int line = line_;
        ShellWords items;
        for (take(); peek() != ')';) {
            if (atEnd())
                failAtLine(line, "this array is never closed");
            if (peek() == '#')
                take(rest().find('\n'));
            else if (atAnyOf(" \t\n;&|<>("))
                take();
            else if (!skipContinuation())
                for (ShellWord& word : readWord(true))
                    items.push_back(std::move(word));
        }
        take();
        return items;
    }

    bool readAssignment() {
        const ShellWords& words = command_.words;
        const std::string name = leadingName(rest());
        const bool extends = rest().substr(name.size()).starts_with("+=");
        if (name.empty() || (!extends && !rest().substr(name.size()).starts_with('=')) ||
            (!words.empty() && !isAmong(words.front().text, declarations) && !isAmong(words.back().text, "env time")))
            return false;
        take(name.size() + (extends ? 2 : 1));
        const bool isArray = peek() == '(';
        ShellWords value = isArray ? readArray() : ShellWords{asOneWord(readWord(false))};
        if (const auto old = state_.variables.find(name); extends && old != state_.variables.end())
            value.insert(value.begin(), old->second.begin(), old->second.end());
        if (extends && !isArray && value.size() == 2)
            value = {asOneWord(value)};
        state_.expandedBytes += 32 * value.size();
        // The next assignment of this command sees it. Whether it lasts is known only at the command's end.
        if (!std::exchange(isAssigning_, true))
            scopes_.open(Block::Subshell);
        scopes_.set(name, value);
        assigned_[name] = std::move(value);
        return true;
    }

    void endAssignments() {
        if (std::exchange(isAssigning_, false))
            scopes_.close(Block::Subshell);
    }

    /// Only running the script would tell its value.
    void forget(const std::string& name) {
        if (!name.empty())
            scopes_.set(name, ShellWords{{.text = "$" + name, .line = line_, .isUnknown = true}});
    }

    void readArithmetic(std::string expression) {
        endAssignments();
        expression = replacedAll(replacedAll(expression, "<<=", "="), ">>=", "=");
        for (const char* comparison : {"==", "!=", "<=", ">="})
            expression = replacedAll(expression, comparison, " ");
        if (mentions(expression, "=") || mentions(expression, "++") || mentions(expression, "--"))
            for (const std::string& operand : splitAt(expression.substr(0, expression.find('=')), " \t+-*/%()"))
                forget(operand);
        command_.words.push_back({.text = "[", .line = line_});
    }

    /// True for a word that is no part of a command.
    bool readKeyword(const std::string& word) {
        if (isAmong(word, "if case for select while until"))
            scopes_.open(Block::Condition);
        else if (isAmong(word, "elif else"))
            scopes_.startNextBranch();
        else if (isAmong(word, "fi esac done"))
            scopes_.close(Block::Condition);
        else if (word == "{")
            scopes_.open(Block::Group);
        else if (word == "}")
            scopes_.close(Block::Group);
        return isAmong(word, "if while until elif else then do ! { } fi esac done");
    }

    void addWord() {
        if (command_.words.empty() || !isAmong(command_.words.front().text, declarations))
            endAssignments();
        followsChainSign_ = false;
        const ShellWords words = readWord(true);
        if (command_.words.empty() && words.size() == 1 && readKeyword(words.front().text))
            return;
        command_.words.insert(command_.words.end(), words.begin(), words.end());
        endBefore_ = command_.end;
        command_.end = at_;
    }

    [[nodiscard]] bool startsFunctionBody() const {
        const ShellWords& words = command_.words;
        const bool hasKeyword = words.size() == 2 && words.front().text == "function";
        return (hasKeyword && peek() == '{') ||
               ((hasKeyword || words.size() == 1) && (rest().starts_with("()") || rest().starts_with("( )")));
    }

    void readFunctionBody() {
        const std::size_t depth = scopes_.depth();
        const std::size_t begin = at_;
        while (!atEnd() && (at_ == begin || scopes_.depth() > depth))
            readPart();
        state_.expandedBytes += at_ - begin;
        scopes_.closeDownTo(depth);
    }

    void defineFunction() {
        endAssignments();
        const std::string name = std::exchange(command_, {}).words.back().text;
        take(peek() == '(' ? rest().find(')') + 1 : 0);
        while (atAnyOf(" \t\n"))
            take();
        Function function{at_, line_};
        script_.commands.swap(function.commands);
        const std::size_t depth = scopes_.depth();
        scopes_.open(Block::Subshell);
        ++definitionsOpen_;
        readFunctionBody();
        --definitionsOpen_;
        scopes_.closeDownTo(depth);
        script_.commands.swap(function.commands);
        functions_[name] = std::move(function);
    }

    void setArguments(const ShellWords& arguments) {
        for (std::size_t index = 0; index < std::min<std::size_t>(arguments.size(), 9); ++index)
            scopes_.setLocally(std::to_string(index + 1), {arguments[index]});
        scopes_.setLocally("@", arguments);
        state_.expandedBytes += 32 * arguments.size();
    }

    void call(const std::string& name, const ShellWords& words) {
        if (!running_.insert(name).second)
            return;
        Function& function = functions_[name];
        function.wasCalled = function.wasCalled || definitionsOpen_ == 0;
        setArguments({words.begin() + 1, words.end()});
        const std::size_t at = std::exchange(at_, function.begin);
        const int line = std::exchange(line_, function.line);
        readFunctionBody();
        at_ = at;
        line_ = line;
        running_.erase(name);
    }

    void noteCut() {
        if (!written_ || written_->end <= written_->begin)
            return;
        // A word that runs up to the mark has taken it, and the line's end with it.
        const bool tookMark = text_[written_->end - 1] == '\n' && written_->end >= written_->begin + 2;
        const std::size_t end = written_->end - (tookMark ? 2 : 0);
        using enum CommandEnding::Kind;
        const CommandEnding::Kind kind = command_.words.empty()                               ? Assignments
                                         : isAmong(command_.words.front().text, declarations) ? NoArguments
                                                                                              : Command;
        (kind == Command ? command_.cut : cutAbove_) =
            findCut({.command = text_.substr(written_->begin, end - written_->begin),
                     .after = text_.substr(end),
                     .line = written_->lastLine - (tookMark ? 1 : 0),
                     .mark = continuationMark(state_.dialect),
                     .kind = kind});
    }

    void readOperator() {
        const std::string_view symbol = rest().substr(0, isAmong(rest().substr(0, 2), "&& || ;;") ? 2 : 1);
        const bool isBare = command_.words.empty() && assigned_.empty();
        const bool mayFail = !command_.words.empty() &&
                             !isAmong(command_.words.front().text, "cd mkdir set source . export conda module");
        const bool awaitsCommand = isBare && followsChainSign_;
        if (symbol == "\n" && !isBare && documentEnd_.empty())
            noteCut();
        take(symbol.size());
        if (symbol == "\n" && !documentEnd_.empty())
            readHereDocument();
        endCommand();
        followsChainSign_ = isAmong(symbol, "&& ||") || (awaitsCommand && symbol == "\n");
        if (symbol == "||" && scopes_.isIn(Block::Chain))
            scopes_.startNextBranch();
        else if (symbol == "||" || (symbol == "&&" && mayFail && !scopes_.isIn(Block::Chain)))
            scopes_.open(Block::Chain);
        else if (symbol == "(")
            scopes_.open(Block::Subshell);
        else if (!followsChainSign_ && symbol != "|")
            scopes_.close(Block::Chain);
        if (symbol == ")")
            scopes_.close(Block::Subshell);
        else if (symbol == ";;")
            scopes_.startNextBranch();
    }

    void noteWhatCommandSets(const ShellWords& words) {
        const std::string& program = words.front().text;
        for (std::size_t index = 1; index < words.size(); ++index) {
            if (program == "unset")
                scopes_.set(words[index].text, std::nullopt);
            else if (program == "let" || (program == "read" && words[index - 1].text != "-p") ||
                     (isAmong(program, "for select") && index == 1))
                forget(leadingName(words[index].text));
        }
        if (const auto given = state_.variables.find("@"); program == "shift" && given != state_.variables.end()) {
            const double count = words.size() > 1 ? parseNumber(words[1].text).value_or(0) : 1;
            const ShellWords& all = given->second;
            setArguments(
                {all.begin() + std::llround(std::clamp(count, 0.0, static_cast<double>(all.size()))), all.end()});
        }
        if (isAmong(program, "source .") && words.size() > 1)
            script_.sourcedFiles.insert(words[1].text);
    }

    void noteVariablesOf(ShellCommand& command) {
        for (const char* name : {"CUDA_VISIBLE_DEVICES", "NPROC_PER_NODE", "NNODES", "NGPU", "CONFIG_FILE",
                                 "PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF"})
            if (const auto found = state_.variables.find(name); found != state_.variables.end()) {
                command.environment[name] = asOneWord(found->second);
                state_.expandedBytes += command.environment[name].text.size() + 32 * found->second.size();
            }
        if (std::none_of(command.words.begin(), command.words.end(),
                         [](const ShellWord& word) { return isAmong(word.text, "bash sh */bash */sh eval"); }))
            return;
        command.variables = state_.variables;
        for (const auto& [name, value] : command.variables)
            state_.expandedBytes += asOneWord(value).text.size() + 32 * (1 + value.size());
    }

    void endCommand() {
        endAssignments();
        if (documentEnd_.empty())
            output_.clear();
        written_.reset();
        ShellCommand command = std::exchange(command_, {});
        const ShellVariables assigned = std::exchange(assigned_, {});
        const std::string program = command.words.empty() ? "export" : command.words.front().text;
        if (isAmong(program, declarations)) {
            for (const auto& [name, value] : assigned)
                program == "local" ? scopes_.setLocally(name, value) : scopes_.set(name, value);
            return;
        }
        if (cutAbove_)
            command.cut = std::exchange(cutAbove_, {});
        // What is assigned in front of a command is that command's alone.
        scopes_.open(Block::Command);
        for (const auto& [name, value] : assigned)
            scopes_.setLocally(name, value);
        noteVariablesOf(command);
        if (functions_.contains(program))
            call(program, command.words);
        scopes_.close(Block::Command);
        noteWhatCommandSets(command.words);
        if (!functions_.contains(program))
            script_.commands.push_back(std::move(command));
    }

    ShellScopes scopes_;
    ShellScript script_;
    ShellCommand command_;
    ShellVariables assigned_; ///< by the command at hand
    std::optional<Written> written_;
    std::optional<CommandCut> cutAbove_; ///< what has parted the next command from its start
    std::map<std::string, Function> functions_;
    std::set<std::string> running_;
    std::size_t endBefore_ = 0;
    std::string documentEnd_;
    std::string output_;
    int definitionsOpen_ = 0;
    bool isAssigning_ = false;
    bool followsChainSign_ = false; ///< so a line's end does not end the chain
};

} // namespace

ShellScript parseShell(std::string_view text, ShellVariables variables) {
    ShellState state{std::move(variables), shellDialectOf(text)};
    const std::string bare = withoutPrompts(text, state.dialect);
    return ScriptReader(bare, state).read();
}

} // namespace headroom
