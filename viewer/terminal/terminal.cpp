#include "viewer/terminal/terminal.hpp"

#include <fmt/format.h>
#include <langinfo.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <clocale>
#include <csignal>

#include "common/base/error.hpp"
#include "common/base/strings.hpp"
#include "common/system/files.hpp"

#define NCURSES_NOMACROS
#define NCURSES_WIDECHAR 1
#include <curses.h>

namespace jobtop {
namespace {

struct Colours {
  short foreground_256;
  short foreground_8;
  short background_256 = -1;
  short background_8 = -1;
};
// In the order of Tone. The 256 are of middle brightness, to be read on light and dark backgrounds alike.
constexpr std::array<Colours, kToneCount> kPalette{{{-1, -1},
                                                    {244, -1},
                                                    {37, COLOR_CYAN},
                                                    {34, COLOR_GREEN},
                                                    {33, COLOR_BLUE},
                                                    {172, COLOR_YELLOW},
                                                    {196, COLOR_RED},
                                                    {134, COLOR_MAGENTA},
                                                    {16, COLOR_BLACK, 71, COLOR_GREEN},
                                                    {16, COLOR_BLACK, 80, COLOR_CYAN}}};

// Prepared beforehand, because a signal handler may not call ncurses.
termios original_modes;
std::string restoring_sequence;

void restore_and_die(int number) {
  tcsetattr(STDIN_FILENO, TCSANOW, &original_modes);
  write_all(STDOUT_FILENO, restoring_sequence);
  std::signal(number, SIG_DFL);
  raise(number);
}

void guard_against_crashes(bool on) {
  for (const int number : {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU}) {
    std::signal(number, on ? restore_and_die : SIG_DFL);
  }
}

// Terminals that are newer than the system's database, such as kitty, all understand xterm's sequences.
SCREEN* open_as_xterm() {
  constexpr const char* kDescription =
#include "xterm_description.inc"
      ;
  const auto own_database = environment_value("TERMINFO");
  setenv("TERMINFO", kDescription, 1);
  auto* screen = newterm("xterm-256color", stdout, stdin);
  own_database.empty() ? unsetenv("TERMINFO") : setenv("TERMINFO", own_database.c_str(), 1);
  return screen;
}

std::optional<Input> translate_mouse() {
  MEVENT event{};
  if (getmouse(&event) != OK) return std::nullopt;
  if ((event.bstate & BUTTON4_PRESSED) != 0) return Input{key::kUp};
  if ((event.bstate & BUTTON5_PRESSED) != 0) return Input{key::kDown};
  return (event.bstate & BUTTON1_PRESSED) != 0 ? std::optional(Input{0, event.x, event.y}) : std::nullopt;
}

std::optional<Input> translate_special(int code) {
  if (code == KEY_MOUSE) return translate_mouse();
  if (code > KEY_F0 && code <= KEY_F(12)) return Input{key::function(static_cast<unsigned>(code - KEY_F0))};
  for (const auto& [special, key] : {std::pair(KEY_UP, key::kUp),
                                     {KEY_DOWN, key::kDown},
                                     {KEY_LEFT, key::kLeft},
                                     {KEY_RIGHT, key::kRight},
                                     {KEY_PPAGE, key::kPageUp},
                                     {KEY_NPAGE, key::kPageDown},
                                     {KEY_HOME, key::kHome},
                                     {KEY_END, key::kEnd},
                                     {KEY_ENTER, key::kEnter},
                                     {KEY_BACKSPACE, key::kBackspace}}) {
    if (code == special) return Input{key};
  }
  return std::nullopt;
}

}  // namespace

Terminal::Terminal(TerminalOptions options) : options_(options) {
  std::setlocale(LC_CTYPE, "");
  const auto is_utf8 = [] { return std::string_view(nl_langinfo(CODESET)) == "UTF-8"; };
  if (options_.characters == CharacterSet::kUnicode && !is_utf8()) std::setlocale(LC_CTYPE, "C.UTF-8");
  unicode_ = options_.characters != CharacterSet::kAscii && is_utf8();
  tcgetattr(STDIN_FILENO, &original_modes);
  // Sizes in the environment would override the terminal's own.
  use_env(false);
  use_tioctl(true);
  screen_ = newterm(nullptr, stdout, stdin);
  if (screen_ == nullptr && !is_one_of(environment_value("TERM"), {"", "dumb", "unknown"})) screen_ = open_as_xterm();
  if (screen_ == nullptr || tigetstr("cup") == nullptr) {
    if (screen_ != nullptr) endwin();
    throw Failure(fmt::format("cannot draw on a terminal of type '{}'; set TERM=xterm, or use jobtop report",
                              environment_value("TERM")));
  }
  restoring_sequence = "\x1b[?1006;1000l";
  for (const auto* name : {"sgr0", "rmkx", "cnorm", "rmcup"}) {
    if (const char* sequence = tigetstr(name)) restoring_sequence += sequence;
  }
  cbreak();
  noecho();
  keypad(stdscr, true);
  nodelay(stdscr, true);
  set_escdelay(50);
  // PuTTY, screen and tmux send these whatever TERM says.
  for (const auto& [sequence, code] : {std::pair("\x1b[11~", KEY_F(1)),
                                       {"\x1b[12~", KEY_F(2)},
                                       {"\x1b[13~", KEY_F(3)},
                                       {"\x1b[14~", KEY_F(4)},
                                       {"\x1bOP", KEY_F(1)},
                                       {"\x1bOQ", KEY_F(2)},
                                       {"\x1bOR", KEY_F(3)},
                                       {"\x1bOS", KEY_F(4)},
                                       {"\x1b[1~", KEY_HOME},
                                       {"\x1b[4~", KEY_END},
                                       {"\x1b[A", KEY_UP},
                                       {"\x1b[B", KEY_DOWN},
                                       {"\x1b[C", KEY_RIGHT},
                                       {"\x1b[D", KEY_LEFT}}) {
    define_key(sequence, code);
  }
  if (options_.mouse) mousemask(BUTTON1_PRESSED | BUTTON4_PRESSED | BUTTON5_PRESSED, nullptr);
  mouseinterval(0);
  set_up_colours();
  resume();
}

Terminal::~Terminal() {
  leave();
  delscreen(static_cast<SCREEN*>(screen_));
}

void Terminal::set_up_colours() {
  const bool wanted =
      options_.colors == ColorMode::kAuto ? environment_value("NO_COLOR").empty() : options_.colors != ColorMode::kNone;
  coloured_ = wanted && has_colors() && start_color() == OK && use_default_colors() == OK;
  const bool many = COLORS >= 256 && options_.colors != ColorMode::k8;
  for (short tone = 1; coloured_ && tone < kToneCount; ++tone) {
    const auto& colours = kPalette.at(static_cast<std::size_t>(tone));
    init_pair(tone, many ? colours.foreground_256 : colours.foreground_8,
              many ? colours.background_256 : colours.background_8);
  }
  dims_muted_ = !coloured_ || !many;
}

void Terminal::leave() {
  guard_against_crashes(false);
  if (!isendwin()) endwin();
}

void Terminal::resume() {
  guard_against_crashes(true);
  curs_set(0);
  clearok(curscr, true);
  wrefresh(stdscr);
}

Canvas Terminal::new_canvas() {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0 &&
      is_term_resized(size.ws_row, size.ws_col)) {
    resize_term(size.ws_row, size.ws_col);
    clearok(curscr, true);
  }
  return {COLS, LINES, unicode_};
}

void Terminal::draw(const Canvas& canvas) {
  for (int y = 0; y < canvas.height(); ++y) {
    for (int x = 0; x < canvas.width(); ++x) {
      const auto& cell = canvas.at(x, y);
      if (cell.glyph == 0) continue;
      const auto tone = cell.style.tone;
      attr_t attributes = cell.style.bold ? A_BOLD : A_NORMAL;
      if (tone == Tone::kMuted && dims_muted_) attributes |= A_DIM;
      if (!coloured_ && tone >= Tone::kHeading) {
        attributes |= tone == Tone::kSelected ? A_REVERSE : A_UNDERLINE | A_BOLD;
      }
      const std::array<wchar_t, 3> text{static_cast<wchar_t>(cell.glyph), static_cast<wchar_t>(cell.mark), 0};
      cchar_t character{};
      setcchar(&character, text.data(), attributes, coloured_ ? static_cast<short>(tone) : short{0}, nullptr);
      mvwadd_wch(stdscr, y, x, &character);
    }
  }
  wrefresh(stdscr);
}

std::optional<Input> Terminal::read() {
  for (wint_t code = 0;;) {
    const int kind = wget_wch(stdscr, &code);
    if (kind == ERR) return std::nullopt;
    if (kind == OK && code == '\f') clearok(curscr, true);
    if (kind == OK && code != 0) {
      return Input{code == '\r' ? key::kEnter : code == '\b' ? key::kBackspace : static_cast<Key>(code)};
    }
    if (const auto input = translate_special(static_cast<int>(code))) return input;
  }
}

bool Terminal::has_vanished() {
  pollfd input{STDIN_FILENO, POLLIN, 0};
  return poll(&input, 1, 0) > 0 && (input.revents & (POLLHUP | POLLERR | POLLNVAL)) != 0;
}

}  // namespace jobtop
