#include "viewer/report/flame_graph.hpp"

#include <fmt/format.h>
#include <span>

#include "common/base/strings.hpp"
#include "common/model/runtimes.hpp"
#include "viewer/report/html_report.hpp"
#include "viewer/report/profile_report.hpp"

namespace jobtop {
namespace {

// A click makes a box the link's target. All that is neither above nor below it then gives way.
constexpr std::string_view kFlameStyle = R"(<style>
.flame{flex:0 0 0;min-width:0;scroll-margin-top:100vh}.flame>div{display:flex}
.flame>a{display:block;margin:0 1px 1px 0;font-size:12px;line-height:18px;text-indent:3px;white-space:nowrap;overflow:hidden;color:#1c2128;text-decoration:none}
.flame>a:hover{filter:brightness(.9)}.flame>div:has(:target)>:not(:target):not(:has(:target)){display:none}
.flame>div:has(:target)>*{flex-grow:1!important}</style>)";
// Narrower boxes could not be seen even after a zoom or two.
constexpr float kLeastBoxShare = 0.0005F;

struct Box {
  std::string name;
  float samples = 0;
  std::vector<Box> callees;
};

void draw_box(const Box& box, float all, std::size_t& count, std::string& html) {
  const auto name = escape_html(box.name);
  const bool is_mpi = runtime_of({box.name, box.name}) == Runtime::kMpi;
  html += fmt::format(
      R"-(<div class="flame" id="f{0}" style="flex-grow:{1:.1f}"><a href="#f{0}" title="{2}: {3:.1f}%" )-"
      R"-(style="background:hsl({4},80%,75%)">{2}</a><div>)-",
      count++, box.samples * 100, name, percent_of(box.samples, all), is_mpi ? 210 : stable_hash(box.name) % 50);
  auto own = box.samples;
  for (const auto& callee : box.callees) {
    if (callee.samples < all * kLeastBoxShare) continue;
    own -= callee.samples;
    draw_box(callee, all, count, html);
  }
  html += fmt::format(R"(<i style="flex-grow:{:.1f}"></i></div></div>)", std::max(0.0F, own) * 100);
}

}  // namespace

std::string flame_graph(const Profile& profile) {
  // Browsers stop nesting at about 500 elements, and a box takes two.
  constexpr std::size_t kMostDepth = 200;
  Box root{"all"};
  // They come sorted, so a caller's box is always the last one made.
  for (const auto& [names, samples] : fold_profile(profile)) {
    auto* box = &root;
    box->samples += samples;
    for (const auto& name : std::span(names).first(std::min(names.size(), kMostDepth))) {
      if (box->callees.empty() || box->callees.back().name != name) box->callees.push_back({name});
      box = &box->callees.back();
      box->samples += samples;
    }
  }
  std::string html(kFlameStyle);
  std::size_t count = 0;
  draw_box(root, root.samples, count, html);
  return html;
}

}  // namespace jobtop
