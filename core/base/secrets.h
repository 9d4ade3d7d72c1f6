#pragma once

#include "core/base/error.h"
#include "core/base/json.h"

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace headroom {

/// What stands in place of a credential.
inline constexpr std::string_view hiddenSecret = "(hidden)";

/// The credentials in the text that are unusual enough to be recognised anywhere else, without their names.
std::vector<std::string> secretsIn(std::string_view text);

/// The text with its tokens, keys and passwords hidden, and the `known` ones too. Its lines keep their numbers.
std::string withSecretsHidden(std::string_view text, std::span<const std::string> known = {});

/// An error about `text`, which may quote a credential of it without the name that gives it away.
InputError withoutSecretsOf(std::string_view text, const InputError& error);

/// Whether a member of a config is a credential as a whole.
bool isSecretMember(std::string_view name, const Json& value);

/// With credentials hidden in its members and in its text, at any depth.
Json jsonWithSecretsHidden(const Json& value, std::span<const std::string> known = {});

} // namespace headroom
