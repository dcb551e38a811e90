# A machine with no Howdah on it, which the user `alice` reaches by ssh.
ARG BASE_IMAGE=debian:stable-slim
FROM ${BASE_IMAGE}

RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl openssh-client openssh-server \
    && rm -rf /var/lib/apt/lists/* \
    && mkdir -p /run/sshd \
    && useradd --create-home --password '*' alice

# The key is a mounted file, whose owner is whoever runs the suite.
CMD ["/usr/sbin/sshd", "-D", "-e", "-o", "AuthorizedKeysFile=/run/secrets/ssh-public-key", "-o", "StrictModes=no"]
