#pragma once

#include "core/configs/importing/gathering.h"

namespace headroom {

// Values that only running a script would tell, such as $1. The user is asked for those that bear on memory.

/// Puts the user's answers in place of such values in a file that has just been parsed.
void fillInAnswers(Source& source, Gathering& found);

/// Asks for the value of this node, by the plan's key if one has the same meaning, and else by the file's own.
/// `name` is its key as the file writes it.
void askForValue(const ConfigNode& node, const std::string& name, Gathering& found);

/// The user's answer to a question with a few choices, which have spaces between; empty if there is none.
std::string chosenAnswer(std::string_view question, std::string_view choices, Gathering& found);

} // namespace headroom
