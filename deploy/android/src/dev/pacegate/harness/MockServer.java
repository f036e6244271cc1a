package dev.pacegate.harness;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.URI;
import java.nio.charset.StandardCharsets;

/** Puts the mock server back in its first state. */
final class MockServer {
    private static final int TIMEOUT_MS = 10_000;

    private MockServer() {}

    /** Uses a bare socket, which neither a proxy for HTTP nor a ban on cleartext affects. */
    static void reset(String url) throws IOException {
        URI address = URI.create(url);
        String request =
                "POST /__pacegate__/reset HTTP/1.1\r\n"
                        + ("Host: " + address.getAuthority() + "\r\n")
                        + "Content-Length: 0\r\nConnection: close\r\n\r\n";
        String status;
        try (Socket socket = new Socket()) {
            socket.connect(new InetSocketAddress(address.getHost(), address.getPort()), TIMEOUT_MS);
            socket.setSoTimeout(TIMEOUT_MS);
            socket.getOutputStream().write(request.getBytes(StandardCharsets.US_ASCII));
            InputStreamReader answer =
                    new InputStreamReader(socket.getInputStream(), StandardCharsets.US_ASCII);
            status = new BufferedReader(answer).readLine();
        } catch (IOException error) {
            throw new IOException(
                    "The mock server at "
                            + url
                            + " cannot be reached. Check that it runs, and that the app has the"
                            + " INTERNET permission.",
                    error);
        }
        if (status == null || !status.matches("HTTP/\\S+ 2\\d\\d.*")) {
            throw new IOException("The server at " + url + " refused to reset: " + status);
        }
    }
}
