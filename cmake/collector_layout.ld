/* The kernel maps a file's pages in large runs, so code that sampling never calls would count in the collector's RSS if
   it lay among the rest. It gets a segment of its own, which only start-up and the children that read stacks touch. */
SECTIONS
{
  .text.rare ALIGN(CONSTANT(MAXPAGESIZE)) : {
    *jobtop-collector.dir/*(.text .text.*)
    *libcollector_stacks.a:*(.text .text.*)
    *libcollector_control.a:*(.text .text.*)
    *libcommon_settings.a:*(.text .text.*)
    *libdw.a:*(.text .text.*)
    *libelf.a:*(.text .text.*)
    *liblzma.a:*(.text .text.*)
    *libbz2.a:*(.text .text.*)
    *libzstd.a:*(.text .text.*)
    *libz.a:*flate*(.text .text.*)
    *libstdc++.a:*locale*(.text .text.*)
    *libstdc++.a:*facets*(.text .text.*)
    *libstdc++.a:*stream*(.text .text.*)
    *libstdc++.a:*demangle*(.text .text.*)
  }
  .rodata.rare ALIGN(CONSTANT(MAXPAGESIZE)) : { *libdw.a:*(.rodata .rodata.*) }
}
INSERT AFTER .rodata;
