package android.os;

/** Prints what Android would write to the kernel's trace. */
public final class Trace {
    public static boolean isEnabled() {
        return true;
    }

    public static void beginSection(String name) {
        if (name.length() > 127) {
            throw new IllegalArgumentException("sectionName is too long");
        }
        System.out.println("B|" + name);
    }

    public static void endSection() {
        System.out.println("E");
    }

    public static void beginAsyncSection(String name, int cookie) {
        System.out.println("S|" + name + "|" + cookie);
    }

    public static void endAsyncSection(String name, int cookie) {
        System.out.println("F|" + name + "|" + cookie);
    }
}
