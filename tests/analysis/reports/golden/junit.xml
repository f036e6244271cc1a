<?xml version="1.0" encoding="utf-8"?>
<testsuites name="pacegate" tests="7" failures="2" errors="1" skipped="2">
  <testsuite name="pacegate" tests="7" failures="2" errors="1" skipped="2">
    <testcase classname="search" name="search crashed on after">
      <failure message="The app died with a NullPointerException." type="crash">java.lang.NullPointerException
	at com.example.Search.run(Search.kt:42)</failure>
    </testcase>
    <testcase classname="open_chat" name="duration">
      <failure message="25.0% slower, beyond the threshold of 10%." type="regressed">400 ms before, 500 ms after: +25.0% (interval +22.0 to +28.0%, threshold 10%)</failure>
      <system-out>regressed: 400 ms before, 500 ms after: +25.0% (interval +22.0 to +28.0%, threshold 10%)</system-out>
    </testcase>
    <testcase classname="open_chat" name="step:load">
      <skipped message="120 ms before, 215 ms after: +79.2% (interval +76.2 to +82.2%, threshold 10%) It does not gate." />
      <system-out>regressed: 120 ms before, 215 ms after: +79.2% (interval +76.2 to +82.2%, threshold 10%)</system-out>
    </testcase>
    <testcase classname="scroll" name="fps">
      <error message="58 fps before, 53 fps after: -8.6% (interval -11.6 to -5.6%, threshold 10%)" type="unjudged">58 fps before, 53 fps after: -8.6% (interval -11.6 to -5.6%, threshold 10%)</error>
      <system-out>inconclusive: 58 fps before, 53 fps after: -8.6% (interval -11.6 to -5.6%, threshold 10%)</system-out>
    </testcase>
    <testcase classname="scroll" name="dropped">
      <system-out>unchanged: 0 before, 0 after: 0 (interval -, threshold 10%)</system-out>
    </testcase>
    <testcase classname="com.example.DbBenchmark#query" name="timeNs">
      <system-out>improved: 85 ms before, 62 ms after: -27.1% (interval -30.1 to -24.1%, threshold 10%)</system-out>
    </testcase>
    <testcase classname="scroll" name="memory">
      <skipped message="- before, 2,048 KB after: - (interval -, threshold 5%) It does not gate." />
      <system-out>inconclusive: - before, 2,048 KB after: - (interval -, threshold 5%)
Measured on after only.</system-out>
    </testcase>
  </testsuite>
</testsuites>
