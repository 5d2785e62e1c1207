// The list of views, from which the tabs, their keys and the help are made. Each is defined in a file in views/.
#include "viewer/screens/view.hpp"

#define JOBTOP_VIEWS(VIEW)  \
  VIEW(make_job_view)       \
  VIEW(make_node_view)      \
  VIEW(make_placement_view) \
  VIEW(make_process_view)   \
  VIEW(make_findings_view)  \
  VIEW(make_log_view)       \
  VIEW(make_time_view)      \
  VIEW(make_stacks_view)    \
  VIEW(make_help_view)

namespace jobtop {

#define JOBTOP_DECLARE_VIEW(make) std::unique_ptr<View> make();
JOBTOP_VIEWS(JOBTOP_DECLARE_VIEW)

std::vector<std::unique_ptr<View>> make_views() {
  std::vector<std::unique_ptr<View>> views;
#define JOBTOP_ADD_VIEW(make) views.push_back((make)());
  JOBTOP_VIEWS(JOBTOP_ADD_VIEW)
  return views;
}

}  // namespace jobtop
