def pipelines(network):
    raise NotImplementedError
