# R8 rules for the build of the app that Pacegate measures.
#
# The test APK calls the harness inside the app. R8 cannot see those calls when it shrinks the app,
# so it would remove or rename what only the tests use. The harness reflects on Android's own
# classes alone, and those need no rule.
-keep public class dev.pacegate.harness.** {
    public *;
}
