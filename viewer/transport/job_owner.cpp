#include "viewer/transport/job_owner.hpp"

#include <fmt/format.h>
#include <grp.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <map>

#include "common/base/error.hpp"
#include "common/base/strings.hpp"
#include "common/system/child.hpp"

namespace jobtop {

std::optional<uid_t> find_user(const std::string& name) {
  const auto* account = getpwnam(name.c_str());
  return account != nullptr ? account->pw_uid : parse_number<uid_t>(name);
}

std::string user_name(uid_t user) {
  const auto* account = getpwuid(user);
  return account != nullptr ? account->pw_name : std::to_string(user);
}

void become_user(uid_t user) {
  const auto* account = getpwuid(user);
  if (account == nullptr) throw Failure(fmt::format("cannot act as user {}, whom this machine does not know", user));
  const std::string name = account->pw_name;
  const auto group = account->pw_gid;
  std::map<std::string, std::string> environment{
      {"HOME", account->pw_dir}, {"SHELL", account->pw_shell}, {"USER", name}, {"LOGNAME", name}};
  // The user can read these, so none may be a secret, as SLURM_JWT is.
  for (const auto* kept : {"PATH", "LD_LIBRARY_PATH", "LANG", "TZ", "SLURM_CONF", "SLURM_CONF_SERVER", "PBS_CONF_FILE",
                           "PBS_SERVER", "PBS_DEFAULT", "SGE_ROOT", "SGE_CELL", "SGE_QMASTER_PORT", "FLUX_URI",
                           "LSF_ENVDIR", "LSF_SERVERDIR", "LSF_LIBDIR", "LSF_BINDIR", kHelperVariable}) {
    if (const auto value = environment_value(kept); !value.empty()) environment[kept] = value;
  }
  // Until it runs another program, the child has a copy of root's memory, which the user must not trace.
  if (chdir("/") != 0 || initgroups(name.c_str(), group) != 0 || setresgid(group, group, group) != 0 ||
      setresuid(user, user, user) != 0 || prctl(PR_SET_DUMPABLE, 0) != 0 || clearenv() != 0) {
    throw Failure(fmt::format("cannot act as {} ({})", name, last_error()));
  }
  for (const auto& [variable, value] : environment) setenv(variable.c_str(), value.c_str(), 1);
}

}  // namespace jobtop
